"""What each optional guest has."""

from __future__ import annotations

from .packages import matplotlib, numpy, pandas, pillow, pure, scikit_learn, scipy, statsmodels

_ANALYSIS = (
    numpy.PACKAGE,
    pandas.PACKAGE,
    matplotlib.PACKAGE,
    pillow.PACKAGE,
    matplotlib.CONTOURPY,
    matplotlib.KIWISOLVER,
    *pure.FOR_ANALYSIS,
)

GUESTS = {
    "analysis": _ANALYSIS,
    "science": (
        *_ANALYSIS,
        scipy.PACKAGE,
        scikit_learn.PACKAGE,
        statsmodels.PACKAGE,
        scikit_learn.JOBLIB,
        scikit_learn.THREADPOOLCTL,
        *pure.FOR_SCIENCE,
    ),
}
