"""Applies the settings of a judged case. `crates/run/src/trial.rs` chooses them."""

from collections.abc import Callable
from typing import Any

from . import prelude, suites
from .calls import prepare_call
from .serving import serve_the_test


def prepare(steps: dict[str, Any], source: str | bytes) -> Callable[[], object] | None:
    """Gives what is to follow the code."""
    if "module" in steps:
        prelude.become_module(steps["module"])
    if "tested_module" in steps:
        suites.set_up(steps["tested_module"])
    if "pytest" in steps:
        suites.load_pytest()
    if "prelude" in steps:
        prelude.run(steps["prelude"])
    if "imports" in steps:
        prelude.run_leading_imports(source)
    if "test" in steps:
        return lambda: suites.run(steps["test"])
    if "serve" in steps:
        return serve_the_test
    return prepare_call(*steps["call"]) if "call" in steps else None
