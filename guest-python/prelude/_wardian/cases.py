"""The call that a judged case makes. What it should give never comes here."""

import sys
from collections.abc import Callable

_MODULE = "solution"


def prepare_call(
    expression: str, args: tuple[object, ...], kwargs: dict[str, object]
) -> Callable[[], object]:
    """The code then runs as an import would, so its `if __name__ == "__main__":` does not."""
    script = sys.modules[_MODULE] = sys.modules["__main__"]
    script.__name__ = _MODULE
    code, evaluate = compile(expression.strip(), "<call>", "eval"), eval
    return lambda: evaluate(code, vars(script))(*args, **kwargs)
