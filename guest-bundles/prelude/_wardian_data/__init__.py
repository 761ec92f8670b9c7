"""The prelude of the optional guests. `native/extension.c` calls what is in `__all__`."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy
import pandas
from matplotlib._pylab_helpers import Gcf

from _wardian import absent, magics
from _wardian_data_native import attach

from . import blank_document, entropy, figures, fonts
from .entropy import reseed
from .figures import end_call
from .warm_up import warm_up

__all__ = ["end_call", "preview", "reseed"]


def prepare() -> None:
    """Once, for the snapshot."""
    absent.packages += Path(__file__).with_name("packages.txt").read_text().splitlines()
    figures.install()
    fonts.install()
    blank_document.install()
    magics.keep_as_figure, magics.preview = figures.keep, preview
    warm_up()
    if find_spec("scipy"):
        from . import science

        science.warm_up()
    figures.forget_all()
    blank_document.open_one_ahead()
    entropy.install()
    generator = numpy.random.get_bit_generator().capsule
    attach(sys.modules[__name__], Gcf.figs, figures.has_drawn, generator)


def preview(value: Any) -> str:
    """pandas would fit a frame to a terminal of 80 columns, and leave most columns out."""
    if not isinstance(value, pandas.DataFrame):
        return repr(value)
    with pandas.option_context(
        *("display.max_columns", 40, "display.width", 1000),
        *("display.max_rows", 60, "display.max_colwidth", 50),
    ):
        return repr(value)
