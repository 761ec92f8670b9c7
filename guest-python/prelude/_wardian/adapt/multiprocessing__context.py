"""Explains what needs a real process."""

from typing import Any

from ..absent import NO_PROCESSES, refusing


def adapt(context: Any) -> None:
    context.process.BaseProcess.start = refusing(NO_PROCESSES)
    for name in ("Array", "JoinableQueue", "Manager", "Pipe", "Queue", "SimpleQueue", "Value"):
        setattr(context.BaseContext, name, refusing(NO_PROCESSES))
    # Every way to start a pool's workers is the same one here, and `compileall` asks for this.
    context._concrete_contexts["forkserver"] = context._concrete_contexts["spawn"]
