"""The call that a case makes. What it should give never comes here."""

import sys
from collections.abc import Callable
from functools import cache
from types import CodeType

from _wardian_native import warnings

from .. import values
from .prelude import namespace

# `crates/data/src/judging/mod.rs` reads the names that follow.
_RAISED = "the call raised:"


@cache
def compile_call(expression: str) -> CodeType:
    return compile(expression.strip(), "<call>", "eval")


def prepare_call(
    expression: str, args: tuple[object, ...], kwargs: dict[str, object]
) -> Callable[[], object]:
    code, evaluate = compile_call(expression), eval
    values.is_judged = True

    def call() -> object:
        function = evaluate(code, namespace)
        try:
            return function(*args, **kwargs)
        except Exception:
            kinds = type(sys.exception()).__mro__
            warnings.append(" ".join([_RAISED, *(kind.__name__ for kind in kinds)]))
            raise

    return call
