"""Applies the settings of a judged case. `crates/run/src/trial.rs` chooses them."""

from collections.abc import Callable
from typing import Any

from . import head_start, prelude, suites
from .calls import compile_call, prepare_call
from .serving import serve_the_test


def prepare(
    steps: dict[str, Any], source: str | bytes, inputs: dict[str, object]
) -> Callable[..., object] | None:
    """Gives what is to follow the code."""
    if "module" in steps:
        prelude.become_module(steps["module"])
    if "tested_module" in steps:
        suites.set_up(steps["tested_module"])
    if "pytest" in steps:
        suites.load_pytest()
    if "prelude" in steps:
        prelude.run(steps["prelude"])
    if "usual_call" in steps:
        compile_call(steps["usual_call"])
    if "head_start" in steps:
        return lambda parts: head_start.run(source, parts, has_inputs=bool(inputs))
    if "test" in steps:
        return lambda: suites.run(steps["test"])
    if "serve" in steps:
        return serve_the_test
    return prepare_call(*steps["call"]) if "call" in steps else None
