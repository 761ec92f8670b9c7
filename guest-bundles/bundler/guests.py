"""What each optional guest has."""

from __future__ import annotations

from .packages import (
    lxml,
    matplotlib,
    numpy,
    pandas,
    pdf,
    pillow,
    plotly,
    pure,
    pyarrow,
    regex,
    scikit_learn,
    scipy,
    statsmodels,
)

_ANALYSIS = (
    numpy.PACKAGE,
    pandas.PACKAGE,
    matplotlib.PACKAGE,
    pillow.PACKAGE,
    pyarrow.PACKAGE,
    lxml.PACKAGE,
    regex.PACKAGE,
    plotly.PACKAGE,
    pdf.PYPDF,
    pdf.PDFMINER,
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
