"""Reads the habits of a notebook as plain Python, with every line where it was."""

import ast
import builtins
import re
import sys
import warnings

from . import magics

_HELPER = "notebook_magics"
_MAGIC = re.compile(r"(\s*)(?:(\w+\s*=\s*)?!(?!=)|(%%?)(\w+)\b)[ \t]*(.*?)\s*")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|$)")
_WITHOUT_EFFECT = frozenset({"matplotlib", "config", "load_ext", "autoreload"})
_MOST_MAGICS = 100


def as_plain_python(source: str) -> str:
    """Only a line at which Python stops is looked at, so text inside a string stays as it is."""
    if re.search(r"\bdisplay\(", source):
        vars(builtins).setdefault("display", magics.display)
    if "IPython.display" in source and "IPython" not in sys.modules:
        magics.stand_in_for_ipython()
    lines = _LINE.findall(source)
    if not any(map(_MAGIC.fullmatch, lines)):
        return source
    vars(builtins)[_HELPER] = magics
    is_timed = False
    for _ in range(_MOST_MAGICS):
        try:
            tree = _parse("".join(lines))
        except SyntaxError as error:
            at = min((error.lineno or 1), len(lines)) - 1
            if lines[at].strip() == "%%time":
                lines[at], is_timed = f"{_HELPER}.start_timer()\n", True
            elif plain := _translated(lines[at]):
                lines[at] = plain + "\n"
            else:
                break
        else:
            return _with_timer_stopped(lines, tree) if is_timed else "".join(lines)
    return "".join(lines)


def _parse(source: str) -> ast.Module:
    # The real compilation gives them.
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


def _translated(line: str) -> str | None:
    found = _MAGIC.fullmatch(line)
    if not found:
        return None
    indent, target, percents, name, rest = found.groups()
    if target:
        return f"{indent}{target}{_HELPER}.lines_of({rest!r})"
    if not percents:
        return f"{indent}{_HELPER}.shell({rest!r})"
    if percents == "%%":
        return None
    if name in _WITHOUT_EFFECT:
        return f"{indent}pass"
    if name in ("pip", "conda", "timeit"):
        return f"{indent}{_HELPER}.{name}({rest!r})"
    return f"{indent}{_timed(rest)}" if name == "time" else None


def _timed(code: str) -> str:
    try:
        expression = ast.unparse(ast.parse(code, mode="eval"))
    except SyntaxError:
        return f"with {_HELPER}.timer(): {code}"
    return f"{_HELPER}.start_timer() or {_HELPER}.stop_timer(({expression}))"


def _with_timer_stopped(lines: list[str], tree: ast.Module) -> str:
    last = tree.body[-1]
    if not isinstance(last, ast.Expr) or not last.end_lineno or last.end_col_offset is None:
        return "".join([*lines, f"\n{_HELPER}.stop_timer()"])
    _insert(lines, last.end_lineno, last.end_col_offset, "))")
    _insert(lines, last.lineno, last.col_offset, f"{_HELPER}.stop_timer((")
    return "".join(lines)


def _insert(lines: list[str], number: int, byte: int, text: str) -> None:
    line = lines[number - 1].encode()
    lines[number - 1] = f"{line[:byte].decode()}{text}{line[byte:].decode()}"
