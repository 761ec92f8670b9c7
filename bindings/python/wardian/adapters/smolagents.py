"""Wardian as the executor of a smolagents `CodeAgent`."""

from __future__ import annotations

import io
import keyword
import os
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from PIL import Image
from smolagents.local_python_executor import CodeOutput, InterpreterError, PythonExecutor

from .._dispatcher import Dispatcher
from .._errors import SandboxError
from .._outcome import Opaque, Outcome
from .._sandbox import Sandbox, Session

__all__ = ["Executor"]

_STUB = """
def {name}(*args, **kwargs):
    return agent_tool("{name}", args, kwargs)
"""
# `except Exception` in the model's code does not catch it.
_FINAL_ANSWER = """
def final_answer(*args, **kwargs):
    agent_tool("final_answer", args, kwargs)
    raise SystemExit
"""
_NEW_SESSION = "The earlier session had ended, so its variables and files are gone.\n"
_MOST_FIGURES, _MOST_PIXELS_A_SIDE = 4, 2000


class Executor(PythonExecutor):  # type: ignore[misc]
    """For `CodeAgent(executor=...)`. It takes the arguments of `Sandbox`.

    The agent has one session, until `cleanup`. With `conversation` and `state`, that outlives the
    process and `cleanup`. Its tools run on the host, as host functions.
    """

    def __init__(
        self,
        policy: str | os.PathLike[str] = "default",
        *,
        conversation: str | None = None,
        **options: Any,
    ) -> None:
        functions = {**(options.pop("functions", None) or {}), "agent_tool": self._call_tool}
        self._sandbox = Sandbox(policy, functions=functions, **options)
        self._conversation = conversation
        self._dispatcher = Dispatcher(self._sandbox) if conversation else None
        self._session: Session | None = None
        self._tools: dict[str, Any] = {}
        self._variables: dict[str, Any] = {}
        self._is_set_up = False
        self._final_answers: list[Any] = []
        self.outcome: Outcome | None = None
        """Of the last step, with its files."""
        # The agent looks here for what a failed step printed.
        self.state = {"_print_outputs": ""}

    def send_tools(self, tools: Mapping[str, Any]) -> None:
        for name in tools:
            if not name.isidentifier() or keyword.iskeyword(name):
                raise ValueError(f"the tool {name!r} needs a name that Python code can call")
        self._tools, self._is_set_up = dict(tools), False

    def send_variables(self, variables: Mapping[str, Any]) -> None:
        self._variables, self._is_set_up = dict(variables), False

    def __call__(self, code_action: str) -> CodeOutput:
        self.outcome, self.state["_print_outputs"] = None, ""
        notice = _NEW_SESSION if self._session and self._session.closed else ""
        answers = self._final_answers = []
        outcome = self.outcome = self._ready_session().run(code_action)
        warnings = "".join(f"Warning: {warning}\n" for warning in outcome.warnings)
        logs = self.state["_print_outputs"] = notice + outcome.stdout + outcome.stderr + warnings
        if answers:
            return CodeOutput(answers[0], logs, is_final_answer=True)
        if not outcome.ok:
            traceback = outcome.error and outcome.error.traceback
            raise InterpreterError(traceback or str(SandboxError(outcome)))
        return CodeOutput(_shown(outcome.result), logs, is_final_answer=False)

    def show_figures(self, step: Any) -> None:
        """For `step_callbacks`: shows the model the PNG files that the step made."""
        outcome, self.outcome = self.outcome, None
        figures = (
            filter(None, (_picture(file.content) for file in outcome.files)) if outcome else ()
        )
        if shown := list(islice(figures, _MOST_FIGURES)):
            step.observations_images = [*(step.observations_images or ()), *shown]

    def cleanup(self) -> None:
        """Ends the session, unless it is a named conversation's. The next step starts another."""
        if self._session and not self._conversation:
            self._session.close()
        self._session, self._variables, self.outcome = None, {}, None

    @property
    def session(self) -> Session:
        """The agent's, for its files. It is started if need be."""
        if not self._session or self._session.closed:
            self._session, self._is_set_up = self._start_session(), False
        return self._session

    def _start_session(self) -> Session:
        if self._dispatcher and self._conversation:
            return self._dispatcher.session(self._conversation, create=True)
        return self._sandbox.session()

    def _ready_session(self) -> Session:
        session = self.session
        if not self._is_set_up:
            stubs = [_STUB.format(name=name) for name in self._tools if name != "final_answer"]
            outcome = session.run("".join([*stubs, _FINAL_ANSWER]), inputs=self._variables)
            if not outcome.ok:
                raise SandboxError(outcome)
            self._is_set_up = True
        return session

    def _call_tool(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        # A tool that outlives its step must not answer for a later one.
        answers = self._final_answers
        result = self._tools[name](*args, **kwargs)
        if name != "final_answer":
            return result
        answers.append(_shown(result))
        return None


def _shown(value: Any) -> Any:
    return value.repr if isinstance(value, Opaque) else value


def _picture(content: bytes) -> Image.Image | None:
    """The guest chose these bytes, so only one of Pillow's decoders sees them."""
    with suppress(OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        picture = Image.open(io.BytesIO(content), formats=["PNG"])
        if max(picture.size) <= 4 * _MOST_PIXELS_A_SIDE:
            picture.load()
            picture.thumbnail((_MOST_PIXELS_A_SIDE, _MOST_PIXELS_A_SIDE))
            return picture
    return None
