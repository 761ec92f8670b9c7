"""Every function that the shim calls."""

import os
import sys
import time
from collections.abc import Callable
from typing import Any

from .awaitable_calls import awaitable_function
from .awaiting import run_with_await
from .checks import check
from .databases import wait_for_database
from .host_errors import raise_host_error
from .notebook import as_plain_python
from .pipes import wait_to_read, wait_to_write
from .processes.children import end_children
from .processes.python import exit_child, run_python
from .report import bounded_repr, describe_bad_input, describe_exception, describe_left_out_result
from .routing import route
from .rows import describe_failed_row
from .scheduler import end_main_turn, ring_timers
from .servers import upstream_server
from .shutdown import shut_down
from .snapshot import define_names, name_script, preload, seal, use_packages
from .stdin import renew_stdin
from .suspending_calls import suspending_function
from .threads import join_threads
from .timers import cancel_timers
from .values import flatten, rebuild

__all__ = [
    "as_plain_python",
    "awaitable_function",
    "bounded_repr",
    "cancel_timers",
    "configure",
    "describe_bad_input",
    "describe_exception",
    "describe_failed_row",
    "describe_left_out_result",
    "end_children",
    "end_main_turn",
    "exit_child",
    "flatten",
    "join_threads",
    "raise_host_error",
    "rebuild",
    "ring_timers",
    "run_python",
    "run_with_await",
    "seal",
    "shut_down",
    "suspending_function",
    "upstream_server",
    "wait_for_database",
    "wait_to_read",
    "wait_to_write",
]


def configure(
    settings: dict[str, Any], source: str | bytes, filename: str, inputs: dict[str, object]
) -> Callable[..., object] | None:
    """Applies what differs from the snapshot. Most runs have no settings and skip this.

    Gives the call that is to follow the code, if there is one.
    """
    if "preload" in settings:
        preload(settings["preload"], settings["packages"])
    if "new_input" in settings:
        renew_stdin()
    if "arguments" in settings:
        name_script(filename, settings["arguments"])
    if "environment" in settings:
        os.environ.update(settings["environment"])
        if "TZ" in settings["environment"]:
            time.tzset()
    for name, value in settings.get("usual_variables", {}).items():
        os.environ.setdefault(name, value)
    if "packages" in settings:
        use_packages(settings["packages"])
    if "checks" in settings:
        check(source, filename, inputs, *settings["checks"])
    if "microvm_modules" in settings:
        route(source, filename, inputs, settings["microvm_modules"])
    if "define" in settings:
        define_names(settings["define"])
    # `preload` imports it, since it needs what that installs.
    steps: Any = sys.modules["_wardian.judging.steps"]
    follow_up: Callable[..., object] | None = steps.prepare(settings, source, inputs)
    return follow_up
