"""What each optional guest has."""

from __future__ import annotations

from .packages import matplotlib, numpy, pandas, pillow, pure

GUESTS = {
    "analysis": (
        numpy.PACKAGE,
        pandas.PACKAGE,
        matplotlib.PACKAGE,
        pillow.PACKAGE,
        matplotlib.CONTOURPY,
        matplotlib.KIWISOLVER,
        *pure.FOR_ANALYSIS,
    ),
}
