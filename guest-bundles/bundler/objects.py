"""Gives a module's object the privacy of a shared library, so that all can share one guest."""

from __future__ import annotations

from .wasm import COMDATS, CONSTRUCTORS, EXPORTED, LOCAL, TAG, UNDEFINED, WEAK, Object, Reader


def make_private(module: Object) -> None:
    # Of equal comdats the linker keeps one, which would now be local to another module.
    module.linking.pop(COMDATS, None)
    for symbol in module.symbols:
        # An exception is caught only under the tag that it was thrown with.
        if not symbol.flags & UNDEFINED and symbol.kind != TAG:
            symbol.flags = symbol.flags & ~(WEAK | EXPORTED) | LOCAL


def name_steps(module: Object, start: str, prefix: str) -> int:
    """Names its constructors and then the function `start` by `prefix` and a number from 0.

    Gives their count. They may call Python, so the guest's start-up no longer runs them.
    """
    listed = Reader(module.linking.pop(CONSTRUCTORS, b"\0"))
    pairs = [(listed.number(), listed.number()) for _ in range(listed.number())]
    steps = [module.symbols[symbol] for _, symbol in sorted(pairs, key=lambda pair: pair[0])]
    steps += [symbol for name, symbol, _ in module.functions() if name == start]
    for number, symbol in enumerate(steps):
        symbol.name, symbol.flags = f"{prefix}{number}", symbol.flags & ~(LOCAL | EXPORTED)
    return len(steps)
