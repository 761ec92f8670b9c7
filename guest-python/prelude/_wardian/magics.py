"""What `display` and a notebook's magics do here."""

import contextlib
import importlib.util
import re
import sys
import time
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from . import absent

_INSTALLS = re.compile(r"(?:(?:python3? -m |uv )?pip3?|conda) (install\b[^;&|]*)")
_starts: list[tuple[float, float]] = []

# The optional guests replace these two.
keep_as_figure: Callable[[object], bool] = lambda _: False  # noqa: E731
preview: Callable[[object], str] = repr


def display(*values: object, **_options: object) -> None:
    for value in values:
        if not keep_as_figure(value):
            print(preview(value))


class _Text:
    """What `Markdown`, `HTML` and their kin wrap is simply printed."""

    def __init__(self, data: object = "", *_args: object, **_options: object) -> None:
        self.data = data

    def __repr__(self) -> str:
        return str(self.data)


class _Image:
    """From bytes or a file. An optional guest shows it."""

    def __init__(self, data: Any = None, *, filename: Any = None, **_options: object) -> None:
        if not isinstance(data, bytes):
            with open(filename or data, "rb") as file:
                data = file.read()
        self.data = data

    def _repr_png_(self) -> Any:
        return self.data

    def __repr__(self) -> str:
        return f"<an image of {len(self.data)} bytes>"


def stand_in_for_ipython() -> None:
    """Packages that find it there ask whether they run in a notebook."""
    if importlib.util.find_spec("IPython"):
        return
    package, module = ModuleType("IPython"), ModuleType("IPython.display")
    vars(module).update(dict.fromkeys(("HTML", "JSON", "Latex", "Markdown", "Math"), _Text))
    vars(module).update(display=display, Image=_Image, clear_output=lambda wait=False: None)
    vars(package).update(display=module, get_ipython=lambda: None, version_info=(9, 0), __path__=[])
    sys.modules.update({"IPython": package, "IPython.display": module})


def _run(command: str, **options: Any) -> Any:
    import subprocess

    names = vars(sys.modules["__main__"])
    command = re.sub(r"(?<!\$)\{(\w+)\}", lambda it: str(names.get(it[1], it[0])), command)
    return subprocess.run(["bash", "-c", command], check=False, **options)


def shell(command: str) -> None:
    if installing := _INSTALLS.fullmatch(command):
        pip(installing[1])
    else:
        _run(command)


def lines_of(command: str) -> list[str]:
    import subprocess

    ran = _run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    return list(ran.stdout.splitlines())


def pip(_arguments: str) -> None:
    installed = ", ".join(absent.packages) or "no other packages"
    print(f"Nothing can be installed here. The sandbox has the standard library and {installed}.")


conda = pip


def _duration(seconds: float) -> str:
    for unit, length in (("s", 1.0), ("ms", 1e-3), ("\u03bcs", 1e-6)):
        if seconds >= length:
            return f"{seconds / length:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def start_timer() -> None:
    _starts.append((time.process_time(), time.perf_counter()))


def stop_timer(value: object = None) -> object:
    processor, wall = _starts.pop()
    print(f"CPU times: total: {_duration(time.process_time() - processor)}")
    print(f"Wall time: {_duration(time.perf_counter() - wall)}")
    return value


@contextlib.contextmanager
def timer() -> Iterator[None]:
    start_timer()
    yield
    stop_timer()


def timeit(code: str) -> None:
    from timeit import Timer

    statement = re.sub(r"^(?:-[nr]\s*\d+\s+)*", "", code)
    loops, seconds = Timer(statement, globals=vars(sys.modules["__main__"])).autorange()
    print(f"{_duration(seconds / loops)} per loop, in {loops:,} loops")
