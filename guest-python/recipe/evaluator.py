"""Generates the evaluator's cases from our edited definitions, and a function from each case."""

from __future__ import annotations

import re
from pathlib import Path

from .commands import run

_CASE = re.compile(r"(?ms)^        TARGET\((\w+)\) (\{\n.*?^        \})$")
# These leave the evaluator, unwind, may pause a thread, or run another instruction in their place.
_NEEDS_THE_EVALUATOR = re.compile(
    r"INSTRUMENTED_\w+|ENTER_EXECUTOR|EXTENDED_ARG|INTERPRETER_EXIT|JUMP_BACKWARD|RESUME_CHECK"
    r"|CLEANUP_THROW|END_ASYNC_FOR|RAISE_VARARGS|RERAISE"
)


def generate(tree: Path) -> None:
    run("./build-python", "-B", "Tools/cases_generator/tier1_generator.py", cwd=tree)
    cases = _CASE.findall((tree / "Python/generated_cases.c.h").read_text(encoding="utf-8"))
    bodies = {name: body for name, body in cases if not _NEEDS_THE_EVALUATOR.fullmatch(name)}
    lines = [
        *(f"WARDIAN_INSTRUCTION({name}) {body} WARDIAN_END" for name, body in bodies.items()),
        "WardianStep *const wardian_steps[256] = {",
        "[0 ... 255] = wardian_decline,",
        *(f"[{name}] = wardian_{name}," for name in bodies),
        "};\n",
    ]
    (tree / "Python/wardian_instructions.c.h").write_text("\n".join(lines), encoding="utf-8")
