"""Gives a module's object the privacy of a shared library, so that all can share one guest."""

from __future__ import annotations

from .wasm import COMDATS, CONSTRUCTORS, EXPORTED, LOCAL, TAG, UNDEFINED, WEAK, Object, Reader


def make_private(module: Object, start: str, prefix: str) -> int:
    """Makes all that it defines local, but for its constructors and then the function `start`.

    Those are named `prefix` and a number from 0, and their count is returned. The constructors may
    call Python, so the guest's start-up no longer runs them.
    """
    listed = Reader(module.linking.pop(CONSTRUCTORS, b"\0"))
    pairs = [(listed.number(), listed.number()) for _ in range(listed.number())]
    kept = [module.symbols[symbol] for _, symbol in sorted(pairs, key=lambda pair: pair[0])]
    kept += [symbol for name, symbol, _ in module.functions() if name == start]
    # Of equal comdats the linker keeps one, which would now be local to another module.
    module.linking.pop(COMDATS, None)
    for symbol in module.symbols:
        # An exception is caught only under the tag that it was thrown with.
        if not symbol.flags & UNDEFINED and symbol.kind != TAG:
            symbol.flags = symbol.flags & ~(WEAK | EXPORTED) | LOCAL
    for step, symbol in enumerate(kept):
        symbol.name, symbol.flags = f"{prefix}{step}", symbol.flags & ~LOCAL
    return len(kept)
