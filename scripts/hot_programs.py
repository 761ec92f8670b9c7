"""Makes a program from a seed: a loop that gets hot on usual values, and then meets odd ones."""

from __future__ import annotations

import re
import textwrap
from random import Random

TURNS = 120
# By then CPython has specialized the loop.
WARM = 40


def _words(text: str) -> list[str]:
    return [word.strip() for word in re.split(r"\||\n", text) if word.strip()]


_EDGES = [
    f"{sign}(2**{bits}{offset})"
    for sign in "+-"
    for bits in (8, 15, 29, 30, 31, 32, 53, 60, 63, 64, 300, 570)
    for offset in ("-1", "", "+1")
]
_INTS = [
    *_words("0 | 1 | -1 | 2 | 3 | 7 | -5 | -6 | 256 | 257 | 1000 | 3**400 | -(7**250)"),
    *_EDGES,
]
_FLOATS = _words("0.0 | -0.0 | 0.5 | -2.5 | 1e308 | 5e-324 | 2.0**53 | INF | -INF | INF - INF")
# For each variable, the families of its usual values. Any value of any family is an unusual one.
_VALUES = {
    "a": [
        _INTS,
        _FLOATS,
        _words("1 | 2 | 300"),
        _words("True | False | Whole(3) | Real(2) | None"),
    ],
    "i": [_words("0 | 1 | 2"), _words("-1 | -3 | 3 | 9 | True | Whole(1)"), _words("1.0 | None")],
    "s": [
        _words("[1, 2, 3] | [0.5, 'a'] | [] | [3, 1, 2, 1000]"),
        _words("(1, 2) | (1, 2, 3) | () | (None,)"),
        _words("'ab' | 'abc' | '' | 'a\\xe9\\u4e2d'"),
        _words("{0: 1, 1: 2} | {} | Names(a=1) | {'a': 1, 2: 3}"),
        _words("{0, 1, 2} | frozenset({1}) | range(3) | range(2**30 - 2, 2**30 + 2) | b'ab'"),
        _words("Items([1, 2]) | bytearray(b'xyz') | None"),
    ],
    "o": [
        [f"{kind}()"] for kind in _words("Plain|Child|Slotted|Noisy|Described|WithProperty|Lenient")
    ],
    "f": [
        _words("add | many | closure(1) | lambda *args: args"),
        _words("Plain().method | Child().method | Plain.of_class | Plain.static | Lenient()"),
        _words("Plain | Slotted | Noisy | Faulty"),
        _words("abs | max | divmod | isinstance | str | float | type | len | tuple | [1].count"),
    ],
}
_SAME_AS = {"b": "a", "t": "s"}
_HOLES = {
    "n": _words("a | b | a | b | 1 | -1 | 2.5 | 1073741823 | ({n} {op} {n}) | o.x | -a | G"),
    "op": _words("+ | - | * | + | - | * | / | // | % | & | ^"),
    "compare": _words("< | <= | == | != | > | >="),
    "any": _words("a | i | s | o | {n} | s[i] | None | Noisy(turn)"),
    "test": _words("""{n} {compare} {n} | s {compare} t | {any} | not {any} | {any} is None | i in s
        {any} is not None | {n} < {n} <= {n} | {any} not in t | s is t | isinstance({any}, int)"""),
    "name": _words("x | y | x | shared | missing | method()"),
    "generator": _words("""counting(3) | delegating(counting(2)) | delegating(delegating(iter(s)))
        (item for item in s) | (a // item for item in (2, 1, i))"""),
}
_STATEMENTS = [
    "r = a | b",
    *_words("""r = {n} {op} {n} | r = a; r {op}= {n} | r = a << turn % 70 | r = a >> turn * 5 % 99
        r = b ** (turn % 3) | r = {test} | r = 1 if {test} else 2 | r = {any} or {any} | r = ~a
        r = s[i] | r = s[i:] | r = s[::-1] | r = len(s) | r = s + t | r = o[i] | r = len(o)
        r = list(s); r[i] = {any} | r = dict(a=1); r[i] = {any}; del r['a'] | r = [*s, {any}]
        r = []; r.append({any}) | p, q = s; r = q, p | p, q, r = s | p, *r = t | r = 'x'; r += s
        p, r = Noisy(1), Noisy(2); p, r = r, p | r = [item for item in s if {test}]
        r = {{item: {n} for item in t}} | r = f'{{a}} {{s!r:>9}}' | r = '%s' % ({any},)
        r = o.{name} | o.x = a; r = o.x | o.y = i | del o.x | r = o.method({any})
        r = o.of_class() | r = type(o).shared | r = vars(o).get('y') | r = Noisy(a).x
        r = f() | r = f({any}) | r = f({any}, {any}) | r = f(a, b, i, s, t) | r = f(*s)
        r = f(a, b=i) | r = f(**{{'x': a}}) | r = add({n}, {n}) | r = descend(turn % 9)
        r = (lambda itself: 1)(Noisy(3)) | r = (lambda g: g(g))(lambda g: turn) | r = str(a)
        r = list({generator}) | r = sum({generator}) | r = min({generator}, default=0)
        r = max({generator}, key=str) | r = next({generator}) | r = any({generator})
        r = drive({generator}, i, a) | r = drive(awaiting(a), i) | r = sorted(s)
        p = {generator}; next(p); r = p.throw(KeyError(i)) | p = {generator}; next(p); p.close()
        assert {test}, {any} | raise ValueError({any}) from None | del r; note(r)"""),
    "for r in {generator}:\n    if {test}: break\nelse:\n    r = 'all'",
    "for r in s:\n    note(r)",
    "r = list(range(4))\nfor p in r:\n    if p == i: r.pop()",
    "r = 0\nwhile r < 3:\n    r += 1\n    if {test}: continue\n    note(r)",
    "with o as r:\n    r = {n} // {n}",
    "try:\n    r = {n} % {n}\nexcept (KeyError, ZeroDivisionError):\n    r = s[i]\n"
    "finally:\n    note(0)",
    "match s:\n    case [p, q]: r = q\n    case {{0: p}}: r = p\n    case str(): r = 'text'",
]
# Each undoes what some specialized instruction has assumed.
_CHANGES = _words("""Plain.shared = 9 | Plain.x = property(lambda self: 11) | o.method = add
    Plain.method = lambda self, value=0: 'new' | o.__class__ = Child | o.__dict__ = {'x': 7}
    add.__defaults__ = (8,) | add.__code__ = (lambda a, b=0: a).__code__ | globals()['G'] = 2.5
    globals()['len'] = lambda _: -1 | del globals()['G'] | globals()['abs'] = str | del Plain.shared
    Plain.__init__ = lambda self, *_: None | Plain.__bool__ = lambda self: False | vars(o).clear()
    Plain.__getattribute__ = lambda self, name: object.__getattribute__(self, name)
    Child.__bases__ = (Lenient,) | [setattr(o, f'n{n}', n) for n in range(40)]
    sys.settrace(tracer); sys._getframe().f_trace = tracer""")
_SCOPES = [
    "{loop}",
    "def hot():\n{indented}\nhot()",
    "def hot():\n{indented}\nhot()",
    "def hot():\n{indented}\n    return lambda: (a, s, o, r)\nhot()",
    "def hot():\n{indented}\n        yield turn\nfor _ in hot(): pass",
    "def hot():\n{indented}\nbeside_a_thread(hot)",
]


def _filled(template: str, chance: Random) -> str:
    def fill(hole: re.Match[str]) -> str:
        return _filled(chance.choice(_HOLES[hole[1]]), chance) if hole[1] else hole[0]

    return re.sub(r"\{\{|\}\}|\{(\w+)\}", fill, template)


def _guarded(statement: str) -> str:
    handler = "except Exception as error:\n    note(type(error).__name__, str(error))"
    return f"try:\n{textwrap.indent(statement, '    ')}\n{handler}"


def _values_of(variable: str, chance: Random) -> str:
    families = _VALUES[_SAME_AS.get(variable, variable)]
    usual = chance.choices(chance.choice(families), k=3)
    unusual = [chance.choice(chance.choice(families)) for _ in range(chance.randint(2, 9))]
    values = f"[{', '.join(usual)}] * {WARM // 3} + [{', '.join(unusual + usual)}] * {TURNS}"
    return f"{variable}_values = {values}"


def program(seed: int) -> str:
    chance = Random(seed)
    variables = [*_VALUES, *_SAME_AS]
    body = [f"{variable} = {variable}_values[turn]" for variable in variables]
    for template in chance.choices(_STATEMENTS, k=chance.randint(3, 8)):
        statement = _filled(template, chance).replace("{{", "{").replace("}}", "}")
        body.append(_guarded(f"{statement}\nnote(r)"))
    for change in chance.sample(_CHANGES, chance.randint(0, 2)):
        when = f"if turn == {chance.randrange(WARM, TURNS)}:\n"
        body.append(when + textwrap.indent(_guarded(change), "    "))
    loop = f"r = None\nfor turn in range({TURNS}):\n" + textwrap.indent("\n".join(body), "    ")
    scope = chance.choice(_SCOPES).format(loop=loop, indented=textwrap.indent(loop, "    "))
    return "\n".join(["G = 3", *(_values_of(it, chance) for it in variables), scope, ""])
