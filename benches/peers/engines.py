"""Each sandbox, on its quickest documented way to a fresh state. Code leaves a `result`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import eryx
import pydantic_monty
from work import EXPRESSION

import wardian

Run = Callable[[], object]


def add(a: int, b: int) -> int:
    return a + b


def calling(count: int, prefix: str = "") -> str:
    return f"result = 0\nfor _ in range({count}):\n    result = {prefix}add(a=result, b=1)"


class Native:
    name = "Native"

    def program(self, code: str) -> Run:
        def run() -> object:
            namespace: dict[str, Any] = {"add": add}
            exec(code, namespace)
            return namespace["result"]

        return run

    def expression(self) -> Run:
        return lambda: eval(EXPRESSION, {"x": 20})

    def host_calls(self, count: int) -> Run:
        return self.program(calling(count))


class Wardian:
    """The default policy, with every limit on."""

    name = "Wardian"

    def __init__(self) -> None:
        self.sandbox = wardian.Sandbox()

    def program(self, code: str) -> Run:
        return lambda: self.sandbox.eval(code)

    def expression(self) -> Run:
        return lambda: self.sandbox.eval(EXPRESSION, x=20)

    def compiled_expression(self) -> Run:
        formula = self.sandbox.compile(EXPRESSION)
        return lambda: formula(x=20)

    def host_calls(self, count: int) -> Run:
        sandbox = wardian.Sandbox(functions={"add": add})
        return lambda: sandbox.eval(calling(count))


class Monty:
    """A new session on a worker that is already running and is never recycled."""

    name = "Monty"

    def __init__(self) -> None:
        self.pool = pydantic_monty.Monty(max_checkouts_per_worker=None).__enter__()

    def _fresh(self, code: str, **options: Any) -> Run:
        def run() -> object:
            with self.pool.checkout() as session:
                return session.feed_run(code, **options)

        return run

    def program(self, code: str) -> Run:
        return self._fresh(f"{code}\nresult")

    def expression(self) -> Run:
        return self._fresh(EXPRESSION, inputs={"x": 20})

    def host_calls(self, count: int) -> Run:
        return self._fresh(f"{calling(count)}\nresult", external_lookup={"add": add})


class Eryx:
    """One sandbox, whose every `execute` starts fresh, with imports or callbacks in its snapshot.

    It takes no inputs, so x is in the code.
    """

    name = "Eryx"

    def __init__(self) -> None:
        self.plain = eryx.Sandbox()
        self.preloaded = eryx.SandboxFactory(imports=["datetime", "json", "re"]).create_sandbox()
        callbacks = [{"name": "add", "fn": add, "description": "Adds"}]
        self.with_callbacks = eryx.SandboxFactory(callbacks=callbacks).create_sandbox()

    def program(self, code: str) -> Run:
        sandbox = self.preloaded if "import" in code else self.plain
        return lambda: sandbox.execute(code).result

    def expression(self) -> Run:
        return self.program(f"x = 20\nresult = {EXPRESSION}")

    def host_calls(self, count: int) -> Run:
        return lambda: self.with_callbacks.execute(calling(count, "await ")).result
