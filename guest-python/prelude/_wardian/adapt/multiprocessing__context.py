"""A fork server would only be a slower way to spawn here."""

from typing import Any


def adapt(context: Any) -> None:
    context._concrete_contexts["forkserver"] = context._concrete_contexts["spawn"]
