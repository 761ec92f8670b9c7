"""What the snapshot of the guest `science` has besides. Any other module is imported when asked."""

import importlib

import numpy
import pandas
from scipy import optimize, stats
from sklearn import ensemble, linear_model, model_selection, pipeline, preprocessing
from statsmodels.formula.api import ols

_SUBMODULES = {
    "scipy": """
        cluster.hierarchy fft integrate interpolate linalg ndimage signal sparse.linalg spatial
    """,
    "sklearn": """
        cluster compose datasets decomposition feature_extraction.text feature_selection impute
        metrics naive_bayes neighbors svm tree
    """,
    "statsmodels": "api stats.api tsa.api",
}


def warm_up() -> None:
    for package, names in _SUBMODULES.items():
        for name in names.split():
            importlib.import_module(f"{package}.{name}")
    x = numpy.arange(20.0)
    table, y = x.reshape(-1, 1), x % 7
    for _ in range(2):
        steps = preprocessing.StandardScaler(), linear_model.LogisticRegression()
        model_selection.cross_val_score(pipeline.make_pipeline(*steps), table, y > 2, cv=2)
        linear_model.LinearRegression().fit(table, y).score(table, y)
        ensemble.RandomForestClassifier(2, random_state=0).fit(table, y > 2).predict(table)
        repr([stats.ttest_ind(x, y), stats.linregress(x, y), stats.norm.cdf(1)])
        optimize.minimize(optimize.rosen, [0.0, 0.0])
        str(ols("y ~ x", pandas.DataFrame({"x": x, "y": y})).fit().summary())
