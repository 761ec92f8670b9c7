"""Runs once what would be the same at the start of every case."""

import re
from opcode import opmap
from types import CodeType
from typing import Any

from .prelude import namespace

_LEADING_IMPORTS = re.compile(
    r"(?:\s*\n|#.*\n|(?:import|from) [\w.,* \t]+(?:\([\w,\s]*\)[ \t]*)?(?:#.*)?\r?\n)*"
)
_ACTIONS = [opmap[name] for name in ("CALL", "CALL_KW", "CALL_FUNCTION_EX", "JUMP_BACKWARD")]
_IS_FUNCTION, _AWAITS = 0x1, 0x80


def run(source: str | bytes, parts: Any, *, has_inputs: bool) -> Any:
    """Takes the code as the shim has compiled it, and gives what each case still has to run."""
    statements, expression = parts
    if statements and not expression and not has_inputs and _only_defines(statements):
        exec(statements, namespace)
        return None, None
    text = source if isinstance(source, str) else source.decode(errors="replace")
    if (found := _LEADING_IMPORTS.match(text)) and "import" in found[0]:
        exec(found[0], {})
    return parts


def _only_defines(code: CodeType) -> bool:
    """Its only calls are those that make classes. Any other might read the clock, for instance."""
    operations = code.co_code[::2]
    if sum(map(operations.count, _ACTIONS)) != operations.count(opmap["LOAD_BUILD_CLASS"]):
        return False
    inner = [it for it in code.co_consts if type(it) is CodeType]
    bodies = (it for it in inner if not it.co_flags & _IS_FUNCTION)
    return not code.co_flags & _AWAITS and all(map(_only_defines, bodies))
