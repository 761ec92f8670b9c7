"""Every function that the shim calls."""

import os
import time
from typing import Any

from .awaitable_calls import awaitable_function
from .awaiting import run_with_await
from .checks import check
from .databases import wait_for_database
from .host_errors import raise_host_error
from .pipes import wait_to_read, wait_to_write
from .report import bounded_repr, describe_bad_input, describe_exception, describe_left_out_result
from .routing import route
from .scheduler import end_main_turn, ring_timers
from .servers import upstream_server
from .shutdown import shut_down
from .snapshot import name_script, preload, seal, use_packages
from .stdin import renew_stdin
from .threads import join_threads
from .timers import cancel_timers
from .values import flatten, rebuild

__all__ = [
    "awaitable_function",
    "bounded_repr",
    "cancel_timers",
    "configure",
    "describe_bad_input",
    "describe_exception",
    "describe_left_out_result",
    "end_main_turn",
    "flatten",
    "join_threads",
    "raise_host_error",
    "rebuild",
    "ring_timers",
    "run_with_await",
    "seal",
    "shut_down",
    "upstream_server",
    "wait_for_database",
    "wait_to_read",
    "wait_to_write",
]


def configure(
    settings: dict[str, Any], source: str | bytes, filename: str, inputs: dict[str, object]
) -> None:
    """Applies what differs from the snapshot. Most runs have no settings and skip this."""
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
    if "packages" in settings:
        use_packages(settings["packages"])
    if "checks" in settings:
        check(source, filename, inputs, *settings["checks"])
    if "microvm_modules" in settings:
        route(source, filename, inputs, settings["microvm_modules"])
