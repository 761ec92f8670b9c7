"""The edit that lets a function go on in a forked child. `unix/linux/fork.c` explains how."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from recipe.commands import BuildError


class Forks(NamedTuple):
    """`functions`, between spaces, each call `through`: `fork`, or another such function."""

    file: str
    functions: str
    through: str = "fork"

    def apply(self, tree: Path) -> None:
        file = tree / self.file
        text = file.read_text(encoding="latin-1")
        for name in self.functions.split():
            text = self._made_resumable(text, name)
        file.write_text(text, encoding="latin-1")

    def _made_resumable(self, text: str, name: str) -> str:
        # The name starts a line, and so do the two braces. Old C declares parameters in between.
        pattern = rf"(?ms)^{name} ?\((?P<parameters>[^)]*)\)[^{{]*^{{(?P<body>.*?)^}}"
        definitions = [it for it in re.finditer(pattern, text) if self.through in it["body"]]
        if len(definitions) != 1 or re.search(r"\balloca ?\([^0)]", definitions[0]["body"]):
            raise BuildError(f"{self.file} has no one function {name} that can be resumed")
        [found] = definitions
        count = 0 if found["parameters"] in ("", "void") else found["parameters"].count(",") + 1
        call = f"{name}({', '.join('0' * count)})"
        is_void = text[: found.start()].rstrip().endswith("void")
        if name.startswith(("main", "single_binary_main")):
            call, is_void = f"exit({call})", True
        result = f"{call}, 0" if is_void else f"(long) {call}"
        start = text.rindex("\n", 0, found.start() - 1) + 1
        return "".join(
            [
                text[:start],
                f"#include <wardian.h>\nstatic long {name}_again(void);\nRESUMABLE ",
                text[start : found.start("body")],
                f"\nENTER_RESUMABLE({name}_again);\n",
                f"#define {self.through}(...) FORKING({self.through}(__VA_ARGS__))",
                found["body"],
                f"#undef {self.through}\n}}\n",
                f"static long {name}_again(void) {{ return {result}; }}",
                text[found.end() :],
            ]
        )
