"""What the sandbox lacks, in words that a model can act on."""

import sys
from collections.abc import Callable
from typing import Any, NoReturn

NO_NETWORK = (
    "the sandbox has no network and no sockets; "
    "use the inputs, files and functions that you were given"
)
NO_PROGRAMS = (
    "the sandbox has no shell, and no program but python3; do the work in Python, "
    "or run [sys.executable, ...] with subprocess"
)
NO_SUCH_PROGRAM = "the sandbox has the programs in /usr/bin, and none can be installed"
NO_INSTALLING = "nothing can be installed here; use the modules that python3 has already"
NO_SHARED_MEMORY = (
    "processes cannot share memory here; use multiprocessing's Value, Array or Queue, or a file"
)
_NO_SCREEN = "the sandbox has no screen or terminal; print text or write a file"

_WHY_MISSING = dict.fromkeys(("tkinter", "turtle", "curses", "termios", "readline"), _NO_SCREEN)

_IN_POLICIES = {
    "analysis": "numpy pandas matplotlib mpl_toolkits pylab PIL seaborn openpyxl yaml dateutil",
    "science": "scipy sklearn statsmodels joblib threadpoolctl patsy formulaic",
}

# The guest's own and the approved packages, by name and version.
packages: list[str] = []


def explain_missing_module(name: str) -> str:
    top = name.partition(".")[0]
    if top in _WHY_MISSING:
        return _WHY_MISSING[top]
    if top in sys.stdlib_module_names:
        return "it needs parts of an operating system that the sandbox does not have"
    here = f"the sandbox has the standard library and {', '.join(packages) or 'no other packages'}"
    for policy, modules in _IN_POLICIES.items():
        if top in modules.split():
            return (
                f"{here}. "
                f"Use what is here, or ask the operator for the policy `{policy}`, which has it"
            )
    return (
        f"{here}. "
        "Code cannot install anything: use what is here, or ask the operator to add a "
        "pure-Python wheel to python.packages in the policy, with `wardian policy add`"
    )


def refusing(why: str) -> Callable[..., NoReturn]:
    def refuse(*args: object, **kwargs: object) -> NoReturn:
        import errno

        raise OSError(errno.ENOTSUP, why)

    return refuse


def explain_attributes(module: Any, reasons: dict[str, str]) -> None:
    """Leaves the attributes missing, since libraries choose their way by `hasattr`."""

    def __getattr__(name: str) -> NoReturn:
        reason = f": {reasons[name]}" if name in reasons else ""
        message = f"module {module.__name__!r} has no attribute {name!r}{reason}"
        raise AttributeError(message, name=None if reason else name, obj=module)

    module.__getattr__ = __getattr__
