"""Each stated limit on size and depth, with a way to make a request of any size against it."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any, NamedTuple

import product

MIB = 1 << 20


class Limit(NamedTuple):
    name: str
    """Of the default policy."""
    most: int
    request: Callable[[int], dict[str, Any]]
    refusal: str
    """What the outcome says above the limit."""


def _code(template: str) -> Callable[[int], dict[str, Any]]:
    return lambda size: {"code": f"import os\n{template.format(size)}"}


def _files(*files: tuple[str, str]) -> dict[str, Any]:
    return {"code": "", "files": [{"path": path, "content": content} for path, content in files]}


def _input(value: object) -> dict[str, Any]:
    return {"code": "", "inputs": {"x": value}}


_NO_SPACE = "No space left"
# A value has a header of 8 bytes, and an input's name takes 9 more.
LIMITS = [
    Limit(
        "source", MIB, lambda n: {"code": ("x = 1\n" * n)[: n - n % 6].ljust(n)}, "limits.source"
    ),
    Limit("input text", 16 * MIB - 17, lambda n: _input("x" * n), "limits.value"),
    Limit("input items", 2 * MIB - 3, lambda n: _input([0] * n), "limits.value"),
    Limit("input depth", 128, lambda n: _input(json.loads("[" * n + "]" * n)), "128 deep"),
    Limit("result text", 16 * MIB - 8, _code("b'x' * {}"), "only a summary"),
    Limit("result items", 2 * MIB - 1, _code("[0] * {}"), "only a summary"),
    Limit("result depth", 128, _code("x = 0\nfor _ in range({}): x = [x]\nx"), "only a summary"),
    Limit(
        "output",
        MIB,
        _code("for _ in range({0} // 8): print(1234567)\nprint(end='x' * ({0} % 8))"),
        "cut by",
    ),
    Limit("given file", 64 * MIB, lambda n: _files(("f", "x" * n)), "workspace.size"),
    Limit("given files", 1000, lambda n: _files(*((str(i), "x") for i in range(n))), "entries"),
    Limit("given depth", 32, lambda n: _files(("d/" * n + "f", "")), "workspace.depth"),
    Limit("given name", 255, lambda n: _files(("n" * n, "")), "255 bytes"),
    Limit(
        "written file", 64 * MIB, _code("with open('f', 'wb') as f: f.write(bytes({}))"), _NO_SPACE
    ),
    Limit(
        "written files", 1000, _code("for i in range({}): open(str(i), 'w').write('x')"), _NO_SPACE
    ),
    Limit("written depth", 32, _code("os.makedirs('d/' * {})"), _NO_SPACE),
    Limit("written name", 255, _code("os.mkdir('n' * {})"), "File name too long"),
    Limit("open files", 256, _code("for _ in range({}): os.open('/dev/null', 0)"), "Too many open"),
]


def answer(line: str) -> str:
    finished = product.run("batch", input=line)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout
