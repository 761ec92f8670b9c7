"""Turns figures into files as a notebook shows them: when asked to, or at the end of the call."""

import functools
import itertools
import os
import sys
from typing import Any
from weakref import WeakSet

from matplotlib import pyplot
from matplotlib._pylab_helpers import Gcf
from matplotlib.figure import Figure

from _wardian_native import warnings

_savefig, _close = Figure.savefig, pyplot.close
_saved: WeakSet[Any] = WeakSet()
last_shown: list[Any] = []


def install() -> None:
    @functools.wraps(_savefig)
    def savefig(figure: Any, *args: Any, **kwargs: Any) -> Any:
        _saved.add(figure)
        return _savefig(figure, *args, **kwargs)

    Figure.savefig = savefig
    Figure.show = lambda figure, warn=True: _write(figure)
    pyplot.show = functools.wraps(pyplot.show)(_show_all)
    pyplot.gcf, pyplot.gca = _or_of_last_shown(pyplot.gcf), _or_of_last_shown(pyplot.gca)
    pyplot.savefig = _or_of_last_shown(pyplot.savefig, stays_open=False)

    @functools.wraps(_close)
    def close(fig: Any = None) -> None:
        last_shown.clear()
        _close(fig)

    pyplot.close = close


def _or_of_last_shown(function: Any, *, stays_open: bool = True) -> Any:
    """After `show()`, packages draw a new figure, but a script may still save or check that one."""

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        caller = sys._getframe(1).f_code.co_filename
        if Gcf.figs or not last_shown or caller.startswith(("/usr/", "/opt/")):
            return function(*args, **kwargs)
        pyplot.figure(last_shown[0])
        try:
            return function(*args, **kwargs)
        finally:
            if not stays_open:
                _close()

    return wrapper


def save_open_figures() -> None:
    for figure in _close_all():
        try:
            if figure not in _saved:
                _write(figure)
        except MemoryError:
            raise
        except Exception as error:
            warnings.append(f"a figure that was left open could not be saved: {error!r:.1000}")


def _show_all(*args: object, **kwargs: object) -> None:
    for figure in _close_all():
        _write(figure)
        last_shown[:] = [figure]


def _close_all() -> list[Any]:
    figures = [Gcf.figs[number].canvas.figure for number in sorted(Gcf.figs)]
    pyplot.close("all")
    return figures


def _write(figure: Any) -> None:
    _saved.add(figure)
    # The one child of an empty figure is its background.
    if len(figure.get_children()) > 1:
        names = (f"/work/figure-{number}.png" for number in itertools.count(1))
        name = next(name for name in names if not os.path.lexists(name))
        _savefig(figure, name, format="png", bbox_inches="tight")
