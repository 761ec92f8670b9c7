"""Flushes handlers at the end of a run that made any."""

from typing import Any

from _wardian_native import request_shutdown


def adapt(logging: Any) -> None:
    register = logging._addHandlerRef

    def register_and_flush_at_exit(handler: object) -> None:
        request_shutdown()
        register(handler)

    logging._addHandlerRef = register_and_flush_at_exit
