"""The work by which the guest `science` is timed."""

FRESH = {
    "import scikit-learn, and fit a small regression": """
from sklearn.linear_model import LinearRegression
print(LinearRegression().fit([[1], [2], [3], [4]], [3, 5, 7, 9]).predict([[5]]).round(6))
""",
}

SET_UP = """
import time
import numpy as np, statsmodels.api as sm
from scipy import fft, optimize
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier
random = np.random.default_rng(0)
x = random.normal(size=(20_000, 20))
y = x @ random.normal(size=20) + random.normal(size=20_000)
wave, (a, b) = random.normal(size=2**20), random.normal(size=(2, 512, 512))
forest = RandomForestClassifier(20, random_state=0)
means = KMeans(8, n_init=1, max_iter=30, random_state=0)
"""
STEADY = {
    "models": {
        "random forest": "forest.fit(x[:5000], y[:5000] > 0).score(x[5000:], y[5000:] > 0)",
        "k-means": "means.fit(x).inertia_",
        "minimize": "optimize.minimize(optimize.rosen, np.zeros(20)).x.sum().round(2)",
        "FFT": "abs(fft.fft(wave)[5])",
        "OLS": "sm.OLS(y, sm.add_constant(x)).fit().bse[5]",
    },
    "matrices": {"a @ b": "(a @ b)[5, 5]"},
}
