"""Tries whether a package works without its extension modules, as PyYAML and MarkupSafe do."""

import importlib
import sys
from collections.abc import Collection


class _Absent:
    """A finder that only notes when one of those modules is asked for."""

    def __init__(self, modules: Collection[str]) -> None:
        self.modules = modules
        self.was_asked = False

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        self.was_asked |= name in self.modules

    def breaks(self, module: str) -> bool:
        # Nothing asks for a library that is loaded by its path.
        self.was_asked = any(".lib" in name for name in self.modules)
        try:
            importlib.import_module(module)
        except BaseException:
            return self.was_asked
        return False


def module_of(path: str) -> str:
    return path.partition(".")[0].removesuffix("/__init__").replace("/", ".")


def is_needed(native: Collection[str], sources: Collection[str]) -> bool:
    """Takes one wheel's paths. Its Python can be imported."""
    python = {module_of(path) for path in sources}
    absent = _Absent({module_of(path) for path in native} - python)
    modules = {name for name in (*python, *absent.modules) if _is_public(name)}
    tops = sorted(name for name in modules if "." not in name)
    parts = sorted(name for name in modules if name.count(".") == 1)
    sys.meta_path.insert(0, absent)
    try:
        # Some packages import well, and then have little that does. One part may be the C itself.
        return not tops or any(map(absent.breaks, tops)) or _most(list(map(absent.breaks, parts)))
    finally:
        sys.meta_path.remove(absent)


def _is_public(module: str) -> bool:
    return all(part.isidentifier() and part[0] != "_" for part in module.split("."))


def _most(answers: list[bool]) -> bool:
    return 2 * sum(answers) > len(answers)
