"""Decides, before any of it runs, whether code needs the microVM."""

import ast
import dis
import importlib.util
import json
import os
import sys
from collections.abc import Container

from .report import NeedsMicrovm, Rejected


def route(source: str | bytes, filename: str, inputs: Container[str], vm_modules: str) -> None:
    """Raises unless the code can run here."""
    tree = ast.parse(source, filename)
    imported: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported.update(alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            imported.add(node.module.partition(".")[0])
    needed = [name for name in sorted(imported & set(vm_modules.split())) if not _works_here(name)]
    if not needed:
        return
    here = {name for name in vars(sys.modules["__main__"]) if not name.startswith("__")}
    if stranded := sorted(name for name in _free_names(tree) & here if name not in inputs):
        raise Rejected(
            f"importing {', '.join(needed)} needs the microVM, which cannot reach a session's "
            f"variables or the host's functions, and the code uses {', '.join(stranded)}. "
            "Write what it needs to a file in one call, and read that in the next"
        )
    imports = (ast.Import, ast.ImportFrom)
    nodes = [node for node in ast.walk(tree) if isinstance(node, imports)]
    # An import gives a name the same meaning again.
    again = {
        (alias.asname or alias.name).partition(".")[0] for node in nodes for alias in node.names
    }
    variables = here - again - {name for name in here if name in inputs}
    if stale := sorted(_bound_names(source, filename) & variables):
        raise Rejected(
            f"importing {', '.join(needed)} needs the microVM, which cannot change a session's "
            f"variables, and the code sets {', '.join(stale)}. Use other names there, and write "
            "the results to a file"
        )
    about = {
        "directory": os.getcwd(),
        "environment": dict(os.environ),
        "variables": sorted(variables),
    }
    raise NeedsMicrovm(json.dumps(about))


def _bound_names(source: str | bytes, filename: str) -> set[str]:
    """The globals that the code sets or deletes by name. `runner.py` watches for the other ways."""
    code = compile(source, filename, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    changes = ("STORE_NAME", "DELETE_NAME", "STORE_GLOBAL", "DELETE_GLOBAL")
    return {step.argval for step in dis.get_instructions(code) if step.opname in changes}


def _works_here(module: str) -> bool:
    """An approved package, or one in the workspace, needs no VM."""
    return module not in sys.stdlib_module_names and importlib.util.find_spec(module) is not None


def _free_names(tree: ast.Module) -> set[str]:
    """The names that a statement reads before the code has given them a value."""
    free: set[str] = set()
    bound: set[str] = set()
    for statement in tree.body:
        nodes = list(ast.walk(statement))
        augmented = [node.target for node in nodes if isinstance(node, ast.AugAssign)]
        read, written = set(), set()
        for node in nodes:
            match node:
                case ast.Name(id=name) if isinstance(node.ctx, ast.Load) or node in augmented:
                    read.add(name)
                case ast.Name(id=name) | ast.arg(arg=name) | ast.ClassDef(name=name):
                    written.add(name)
                case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                    written.add(name)
                case ast.alias(name=name, asname=alias):
                    written.add(alias or name.partition(".")[0])
        # `rows = rows[1:]` needs the earlier value, and `for row in rows: print(row)` needs no row.
        targets = statement.targets if isinstance(statement, ast.Assign) else []
        parts = [part for target in targets for part in ast.walk(target)]
        assigned = {part.id for part in parts if isinstance(part, ast.Name)}
        free |= read - bound - (written - assigned)
        bound |= written
    return free
