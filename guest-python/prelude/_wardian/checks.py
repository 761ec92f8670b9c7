"""A policy's static checks. They explain a refusal early, and protect nothing."""

import ast
from collections.abc import Container, Iterator
from typing import Any

from .positions import in_characters
from .report import Rejected


def check(
    source: str | bytes,
    filename: str,
    inputs: Container[str],
    allowed_imports: str | None,
    denied_imports: str,
    denied_names: str,
    allow_private_attributes: bool,
) -> None:
    """Raises `Rejected` for the first violation. The lists are words between spaces."""
    names = denied_names.split()
    # Most formulas have none of the words that a violation needs, and can skip a second parse.
    # Other text cannot, because Python folds characters such as fullwidth letters into ASCII.
    if isinstance(source, str) and source.isascii():
        words = ["import", *names] if allow_private_attributes else ["import", "_", *names]
        if not any(map(source.__contains__, words)):
            return
    allowed = None if allowed_imports is None else allowed_imports.split()
    rules = _Rules(allowed, denied_imports.split(), names, inputs, allow_private_attributes)
    violations = [
        (_start(node), reason)
        for node in ast.walk(compile(source, filename, "exec", ast.PyCF_ONLY_AST))
        for reason in rules.violations(node)
    ]
    if violations:
        (line, offset), reason = min(violations, key=lambda violation: violation[0])
        raise Rejected(f"line {line}: {reason}", in_characters(filename, line, offset))


def _start(node: Any) -> tuple[int, int]:
    """An attribute's name is at the end of an expression that may span lines."""
    if isinstance(node, ast.Attribute) and node.end_lineno and node.end_col_offset:
        return node.end_lineno, max(0, node.end_col_offset - len(node.attr.encode()))
    return node.lineno, node.col_offset


def _covers(listed: list[str], module: str) -> bool:
    return any(module == name or module.startswith(f"{name}.") for name in listed)


class _Rules:
    def __init__(
        self,
        allowed_imports: list[str] | None,
        denied_imports: list[str],
        denied_names: list[str],
        inputs: Container[str],
        allow_private_attributes: bool,
    ) -> None:
        self.allowed_imports = allowed_imports
        self.denied_imports = denied_imports
        self.denied_names = {name for name in denied_names if name not in inputs}
        self.allow_private_attributes = allow_private_attributes

    def violations(self, node: ast.AST) -> Iterator[str]:
        match node:
            case ast.Import(names=aliases):
                for alias in aliases:
                    yield from self._import(alias.name)
            case ast.ImportFrom(module=module, names=aliases, level=level):
                package = "." * level + (module or "")
                for alias in aliases:
                    yield from self._import(f"{package}.{alias.name}", shown=package)
                    yield from self._attribute(alias.name)
            case ast.Call(
                func=ast.Name(id="__import__" | "import_module")
                | ast.Attribute(attr="__import__" | "import_module"),
                args=[ast.Constant(value=str(module)), *_],
            ):
                yield from self._import(module)
            case ast.Name(id=name) if name in self.denied_names:
                yield f"the policy does not allow the name {name!r}"
            case ast.Attribute(attr=name):
                yield from self._attribute(name)
            case ast.MatchClass(kwd_attrs=names):
                for name in names:
                    yield from self._attribute(name)

    def _import(self, module: str, shown: str | None = None) -> Iterator[str]:
        if _covers(self.denied_imports, module):
            denied = shown if shown and _covers(self.denied_imports, shown) else module
            yield f"the policy does not allow importing {denied!r}"
        elif self.allowed_imports is not None and not _covers(self.allowed_imports, module):
            allowed = ", ".join(self.allowed_imports) or "no imports"
            yield f"the policy does not allow importing {shown or module!r}; it allows {allowed}"

    def _attribute(self, name: str) -> Iterator[str]:
        if name.startswith("_") and not self.allow_private_attributes:
            yield f"the policy does not allow the private attribute {name!r}"
