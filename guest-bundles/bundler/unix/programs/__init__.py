"""Each file here is one project of the bundle, as its `PROJECT`."""

from __future__ import annotations

import importlib
import pkgutil

from ..parts import Project


def projects() -> list[Project]:
    modules = pkgutil.iter_modules(__path__, f"{__name__}.")
    return [importlib.import_module(module.name).PROJECT for module in modules]
