"""Turns figures into files as a notebook shows them: when asked to, or at the end of the call."""

import functools
import importlib
import itertools
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from matplotlib import pyplot
from matplotlib._pylab_helpers import Gcf
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from _wardian_native import warnings

_savefig, _close = Figure.savefig, pyplot.close
_MOST_FROM_TMP = 8
_NOTHING_TO_SHOW = (
    "plt.show() found no figure that is open or has changed; display(fig) shows one again"
)
_BLANK = "savefig wrote an empty figure; call it before plt.close(), or as fig.savefig(...)"


@dataclass
class _Call:
    # What the caller gets in some form, so that the end of the call need not write it.
    given: WeakSet[Any] = field(default_factory=WeakSet)
    # The files of figures that have only been saved outside the working directory.
    elsewhere: dict[Path, int] = field(default_factory=dict)
    has_shown: bool = False
    # The figures of plotly that were shown. They cannot be hashed.
    plotly: list[Any] = field(default_factory=list)


@dataclass
class _Shown:
    """It lasts from call to call."""

    order: WeakKeyDictionary[Any, None] = field(default_factory=WeakKeyDictionary)
    # What `plt.savefig` means while no figure is open.
    last: Any = None


_call, _shown = _Call(), _Shown()
# native/extension.c calls `end_call` if this is not empty.
has_drawn: list[bool] = []


def install() -> None:
    Figure.savefig = functools.wraps(_savefig)(_save)
    Figure.show = lambda figure, warn=True: _show(figure)
    Image.Image.show = lambda image, title=None: _write_image(image)
    pyplot.show = functools.wraps(pyplot.show)(_show_all)
    pyplot.gcf, pyplot.gca = _or_of_last_shown(pyplot.gcf), _or_of_last_shown(pyplot.gca)
    pyplot.savefig = _saving_last_shown(pyplot.savefig)

    @functools.wraps(_close)
    def close(fig: Any = None) -> None:
        _shown.last = None
        _close(fig)

    pyplot.close = close


def forget_all() -> None:
    global _call, _shown
    _call, _shown = _Call(), _Shown()
    has_drawn.clear()


def _save(figure: Any, fname: Any, *args: Any, **kwargs: Any) -> Any:
    has_drawn[:] = [True]
    was_stale = figure.stale
    result = _savefig(figure, fname, *args, **kwargs)
    figure.stale = was_stale
    if _is_empty(figure):
        _warn(_BLANK)
    elif path := _outside_working_directory(fname):
        _call.elsewhere[path] = id(figure)
    else:
        _give(figure)
    return result


def _outside_working_directory(target: Any) -> Path | None:
    if not isinstance(target, str | os.PathLike):
        return None
    path = Path(target).resolve()
    if not path.suffix and not path.exists():
        path = path.with_suffix(".png")
    return path if path.is_relative_to("/tmp") else None


def _give(figure: Any) -> None:
    _call.given.add(figure)
    _call.elsewhere = {path: of for path, of in _call.elsewhere.items() if of != id(figure)}


def _may_mean_last_shown() -> bool:
    """After `show()`, packages draw a new figure, but a script may still save or check that one."""
    is_own_code = not sys._getframe(2).f_code.co_filename.startswith(("/usr/", "/opt/"))
    return is_own_code and not Gcf.figs and _shown.last is not None


def _or_of_last_shown(function: Any) -> Any:
    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if _call.has_shown and _may_mean_last_shown():
            pyplot.figure(_shown.last)
        return function(*args, **kwargs)

    return wrapper


def _saving_last_shown(savefig: Any) -> Any:
    @functools.wraps(savefig)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return (_shown.last.savefig if _may_mean_last_shown() else savefig)(*args, **kwargs)

    return wrapper


def keep(value: Any) -> bool:
    """Writes `value` if it is a picture, and says whether it is."""
    if figure := _figure_of(value):
        _show(figure)
    elif _is_plotly(value):
        value.show()
    elif isinstance(value, Image.Image):
        _write_image(value)
    elif png := _as_png(value):
        _free_name(".png").write_bytes(png)
    else:
        return False
    return True


def _as_png(value: Any) -> bytes | None:
    """As in a notebook, `_repr_png_` may decline with `None`, or add a dict to its bytes."""
    method = getattr(type(value), "_repr_png_", None)
    png = method and method(value)
    return png[0] if isinstance(png, tuple) else png


def _is_plotly(value: Any) -> bool:
    types = sys.modules.get("plotly.basedatatypes")
    return types is not None and isinstance(value, types.BaseFigure)


def show_plotly(figure: Any, described: Any, config: Any) -> None:
    """Takes the place of plotly's `show`. The file has plotly.js in it, and needs no network."""
    has_drawn[:] = [True]
    _call.plotly.append(figure)
    write_html = importlib.import_module("plotly.io").write_html
    write_html(described, _free_name(".html"), config, auto_play=False, validate=False)


def _figure_of(value: Any) -> Any:
    is_drawn_on_one = isinstance(value, Axes) or type(value).__module__.startswith("seaborn.")
    figure = getattr(value, "figure", None) if is_drawn_on_one else value
    return figure if isinstance(figure, Figure) else None


def end_call(value: Any) -> None:
    global _call
    last = _figure_of(value)
    in_tmp = set(_call.elsewhere.values())
    for figure in _close_all():
        if figure not in _call.given and id(figure) not in in_tmp:
            with _or_warning():
                _show(figure)
        _note_shown(figure)
    with _or_warning():
        if last not in _call.given and not any(value is shown for shown in _call.plotly):
            keep(value)
    with _or_warning():
        _copy_from_tmp()
    _call = _Call()
    has_drawn.clear()


@contextmanager
def _or_warning() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        warnings.append(f"a figure that was left open could not be saved: {error!r:.1000}")


def _copy_from_tmp() -> None:
    paths = [path for path in _call.elsewhere if path.is_file()]
    for path in paths[:_MOST_FROM_TMP]:
        shutil.copyfile(path, _free_name(path.suffix))
    if more := paths[_MOST_FROM_TMP:]:
        _warn(f"{len(more)} more figures are only in /tmp, whose files do not come back")


def _show_all(*args: object, **kwargs: object) -> None:
    figures = _close_all() or [figure for figure in _shown.order if figure.stale]
    for figure in figures:
        _show(figure)
    if not figures and not _call.has_shown:
        _warn(_NOTHING_TO_SHOW)


def _close_all() -> list[Any]:
    figures = [Gcf.figs[number].canvas.figure for number in sorted(Gcf.figs)]
    _close("all")
    return figures


def _show(figure: Any) -> None:
    has_drawn[:] = [True]
    if not _is_empty(figure):
        _savefig(figure, _free_name(".png"), format="png", bbox_inches="tight")
    _give(figure)
    _note_shown(figure)
    _call.has_shown = True


def _note_shown(figure: Any) -> None:
    if not _is_empty(figure):
        figure.stale = False
        _shown.order[figure] = None
        _shown.last = figure


def _write_image(image: Any) -> None:
    is_fit_for_png = image.mode in ("1", "L", "LA", "I;16", "P", "RGB", "RGBA")
    (image if is_fit_for_png else image.convert("RGB")).save(_free_name(".png"), format="png")


def _is_empty(figure: Any) -> bool:
    """The one child of an empty figure is its background."""
    return len(figure.get_children()) <= 1


def _free_name(suffix: str) -> Path:
    names = (Path(f"/work/figure-{number}{suffix}") for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def _warn(text: str) -> None:
    if text not in warnings:
        warnings.append(text)
