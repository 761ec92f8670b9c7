"""Lets each caller of BLAS and LAPACK keep its own idea of a Fortran subroutine's signature.

Some declare one as `void` and some as `int`, and some pass the lengths of its strings. A processor
forgives that and WebAssembly traps, so such a call goes through an adapter. The linker would miss
those that go through a pointer.
"""

from __future__ import annotations

from collections.abc import Iterable

from recipe.commands import BuildError

from .wasm import EXPLICIT_NAME, LOCAL, UNDEFINED, Object, Signature

_INT = b"\x7f"
# They take a string's length, and do not read it.
_IGNORE_LENGTHS = ("xerbla_", "xerbla_array_")
# The one function that gives a character, which the translated LAPACK writes through a pointer.
_CHARACTER = "chla_transtype_", "char letter; chla_transtype_((int)&letter, 1, a0); return letter;"


class Adapters:
    def __init__(self, library: Iterable[Object]) -> None:
        self._defined = {
            name: signature
            for member in library
            for name, symbol, signature in member.functions()
            if name.endswith("_") and not symbol.flags & (UNDEFINED | LOCAL)
        }
        self._written: dict[str, str] = {}

    def apply_to(self, caller: Object) -> None:
        for name, symbol, used in caller.functions():
            if symbol.flags & UNDEFINED and used != self._defined.get(name, used):
                symbol.name = f"{name}of_{len(used.parameters)}_giving_{len(used.results)}"
                symbol.flags |= EXPLICIT_NAME
                self._written[symbol.name] = _adapter(symbol.name, used, name, self._defined[name])

    def source(self) -> str:
        return "".join(text for _, text in sorted(self._written.items()))


def _declaration(name: str, signature: Signature) -> str:
    parameters = ", ".join(f"int a{place}" for place in range(len(signature.parameters)))
    return f"{'int' if signature.results else 'void'} {name}({parameters or 'void'})"


def _adapter(own_name: str, used: Signature, name: str, real: Signature) -> str:
    given, taken = len(used.parameters), len(real.parameters)
    call = f"{name}({', '.join(f'a{place}' if place < given else '0' for place in range(taken))});"
    if name == _CHARACTER[0]:
        body = _CHARACTER[1]
    elif b"".join((*used, *real)).strip(_INT) or (given < taken and name not in _IGNORE_LENGTHS):
        raise BuildError(f"{name} is called as {used}, but is {real}")
    else:
        body = f"return {call}" if used.results and real.results else call
        body += " return 0;" if used.results and not real.results else ""
    return f"{_declaration(name, real)};\n{_declaration(own_name, used)} {{ {body} }}\n"
