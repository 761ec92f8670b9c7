"""Explains the missing timers."""

from typing import Any

from ..absent import NO_SIGNALS, explain_attributes


def adapt(signal: Any) -> None:
    explain_attributes(signal, dict.fromkeys(("alarm", "pause", "setitimer"), NO_SIGNALS))
