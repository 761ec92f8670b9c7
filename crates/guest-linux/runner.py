"""Runs a request in the microVM's own Python, and replies as `guest-python/shim/reply.c` does."""

from __future__ import annotations

import ast
import linecache
import os
import struct
import sys
import types
from collections.abc import Callable
from typing import Any

NONE, BOOL, INT32, INT64, FLOAT, STR, BYTES, LIST, TUPLE, SET, FROZENSET, DICT, RECORD = range(13)
CONTAINERS: dict[Any, int] = {list: LIST, tuple: TUPLE, set: SET, frozenset: FROZENSET}
FINISHED, RAISED, EXITED = range(3)
WANT_RESULT, MAX_DEPTH, LONGEST_TEXT = 1, 128, 32 * 1024
HEADER = struct.Struct("<Ii")
FOR_PYTHON = {"PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE"}
# No code can spell this name.
LAST_VALUE = "<last value>"

warnings: list[str] = []


def rare() -> Any:
    """The prelude's `values.py`. Its imports are slow under emulation, and most runs need none."""
    if "wardian_values" not in sys.modules:
        module = sys.modules["wardian_values"] = types.ModuleType("wardian_values")
        with open("/run/values.py", encoding="utf-8") as source:
            exec(source.read(), vars(module))
    return sys.modules["wardian_values"]


def decode(read: Callable[[int], bytes]) -> Any:
    tag, argument = HEADER.unpack(read(HEADER.size))
    if tag <= INT32:
        return (None, bool(argument), argument)[tag]
    if tag in (INT64, FLOAT):
        return struct.unpack("<q" if tag == INT64 else "<d", read(8))[0]
    if tag in (STR, BYTES):
        return read(argument).decode() if tag == STR else read(argument)
    if tag == DICT:
        return {decode(read): decode(read) for _ in range(argument)}
    if tag == RECORD:
        return rare().rebuild(argument, decode(read))
    return list(CONTAINERS)[tag - LIST](decode(read) for _ in range(argument))


def encode(value: Any, out: bytearray, limit: int, depth: int = 0) -> None:
    kind = type(value)
    if value is None or kind is bool:
        out += HEADER.pack(NONE if value is None else BOOL, bool(value))
    elif kind is int and -(2**31) <= value < 2**31:
        out += HEADER.pack(INT32, value)
    elif kind is float:
        out += HEADER.pack(FLOAT, 8) + struct.pack("<d", value)
    elif kind is bytes or (kind is str and valid(value) == value):
        payload = value if kind is bytes else value.encode()
        out += HEADER.pack(BYTES if kind is bytes else STR, len(payload)) + payload
    elif kind is dict or kind in CONTAINERS:
        if depth >= MAX_DEPTH:
            raise ValueError(f"the value contains itself or nests over {MAX_DEPTH} deep")
        out += HEADER.pack(CONTAINERS.get(kind, DICT), len(value))
        for item in [part for pair in value.items() for part in pair] if kind is dict else value:
            encode(item, out, limit, depth + 1)
    elif (
        kind.__module__ == "numpy"
        and getattr(value, "shape", None) == ()
        and type(value.item()) is not kind
    ):
        encode(value.item(), out, limit, depth)
    else:
        record, fields = rare().flatten(value)
        if record is not None:
            out += HEADER.pack(RECORD, record)
        encode(fields, out, limit, depth if record is None else 0)
    if len(out) > limit:
        raise ValueError("the value is larger than the policy's limits.value")


def valid(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def watch_result(tree: ast.Module, namespace: dict[str, Any]) -> Callable[[], bool]:
    """An input named `result` is the code's result only if the code assigns or changes it."""
    if "result" not in namespace:
        return lambda: True
    code = compile(tree, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    is_assigned = any(
        each.opname in ("STORE_NAME", "STORE_GLOBAL") and each.argval == "result"
        for each in __import__("dis").get_instructions(code)
    )
    given, text = namespace["result"], rare().safe_repr(namespace["result"])
    return lambda: (
        is_assigned or namespace["result"] is not given or rare().safe_repr(given) != text
    )


def execute(source: str | bytes, filename: str, namespace: dict[str, Any]) -> list[object]:
    """Gives the result, if there is one."""
    tree = ast.parse(source, filename)
    last = tree.body[-1] if tree.body else None
    if isinstance(last, ast.Expr):
        # Compiled apart, the last line would not share its constants with the rest.
        target = ast.copy_location(ast.Name(LAST_VALUE, ast.Store()), last)
        tree.body[-1] = ast.copy_location(ast.Assign([target], last.value), last)
    is_own_result = watch_result(tree, namespace)
    code = compile(tree, filename, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    if awaiting := eval(code, namespace):
        __import__("asyncio").new_event_loop().run_until_complete(awaiting)
    value = namespace.pop(LAST_VALUE, None)
    if value is None and "result" in namespace and is_own_result():
        return [namespace["result"]]
    return [value] if isinstance(last, ast.Expr) else []


def run_case(code: str | bytes, filename: str, settings: Any, script: types.ModuleType) -> Any:
    """As the prelude's `judging/steps.py` has it."""
    if "module" in settings:
        script.__name__, sys.modules[settings["module"]] = settings["module"], script
    exec(compile(settings.get("prelude", ""), "<prelude>", "exec", dont_inherit=True), vars(script))
    results = execute(code, filename, vars(script))
    if "call" not in settings:
        return results
    expression, args, kwargs = settings["call"]
    function = eval(expression, vars(script))
    rare().is_judged = True
    try:
        return [function(*args, **kwargs)]
    except Exception as error:
        kinds = (kind.__name__ for kind in type(error).__mro__)
        warnings.append(" ".join(["the call raised:", *kinds]))
        raise


def define_names(paths: str, namespace: dict[str, Any]) -> None:
    for module, _, name in (path.rpartition(".") for path in paths.split()):
        if name not in namespace:
            exec(f"from {module} import {name}" if module else f"import {name}", namespace)


def position_of(error: BaseException, frames: Any, filename: str) -> tuple[int, int] | None:
    own = [frame for frame in frames if frame.filename == filename and frame.colno is not None]
    if own:
        before = linecache.getline(filename, own[-1].lineno).encode()[: own[-1].colno]
        return own[-1].lineno, len(before.decode(errors="ignore")) + 1
    if isinstance(error, SyntaxError) and error.filename == filename and error.lineno:
        return error.lineno, max(error.offset or 1, 1)
    return None


def describe(error: BaseException, filename: str) -> tuple[object, ...]:
    if isinstance(error, SystemExit):
        if error.code is None or isinstance(error.code, int):
            return EXITED, (error.code or 0) & 0xFF, None, None, []
        print(error.code, file=sys.stderr)
        return EXITED, 1, None, None, []
    import traceback

    summary = traceback.TracebackException.from_exception(error)
    summary.stack[:] = [frame for frame in summary.stack if frame.filename != __file__]
    texts = (type(error).__name__, str(summary), "".join(summary.format()))
    position = position_of(error, summary.stack, filename)
    return RAISED, *(valid(text[-LONGEST_TEXT:]) for text in texts), warnings, position


def describe_result(value: object, limit: int) -> tuple[object, ...]:
    try:
        encode(value, bytearray(), limit)
    except ValueError as why:
        text = valid(__import__("reprlib").repr(value))[:LONGEST_TEXT]
        summary = rare().Opaque(type(value).__name__, text)
        return FINISHED, summary, text, True, [f"the result is only a summary, because {why}"]
    text = repr(value) if type(value) in (bool, float, str) else rare().safe_repr(value)
    return FINISHED, value, text.encode()[:limit].decode(errors="ignore"), False, []


def take_over() -> list[str]:
    """Goes on where the WebAssembly guest would have. Names its session's variables."""
    if not (text := os.environ.pop("WARDIAN_INTERPRETER", "")):
        return []
    about = __import__("json").loads(text)
    for name in os.environ.keys() - about["environment"].keys() - FOR_PYTHON:
        del os.environ[name]
    os.environ.update(about["environment"])
    os.chdir(about["directory"])
    return list(about["variables"])


def require_unchanged(variables: list[str], namespace: dict[str, Any]) -> None:
    if stale := [name for name in variables if name in namespace]:
        raise RuntimeError(
            f"this code ran in the microVM, so the session's {', '.join(stale)} did not change"
        )


def main() -> None:
    with open("/run/request", "rb") as request:
        flags, limit, source, filename, inputs, _, _, settings = decode(request.read)
    settings = settings or {}
    text = source if isinstance(source, str) else source.decode(errors="replace")
    linecache.cache[filename] = (
        len(text),
        None,
        [f"{line}\n" for line in text.split("\n")],
        filename,
    )
    script = types.ModuleType("__main__")
    vars(script).update(inputs, __file__=filename)
    sys.modules["wardian_runner"], sys.modules["__main__"] = sys.modules["__main__"], script
    sys.argv[0], sys.path[0], process = os.path.basename(filename), os.getcwd(), os.getpid()
    reply: tuple[object, ...] = FINISHED, None, None, False, []
    try:
        variables = take_over()
        define_names(settings.get("define", ""), vars(script))
        variables = [name for name in variables if name not in vars(script)]
        results = run_case(source, filename, settings, script)
        require_unchanged(variables, vars(script))
        for result in results:
            reply = describe_result(result, limit) if flags & WANT_RESULT else reply
    except BaseException as error:
        if os.getpid() != process:
            raise
        reply = describe(error, filename)
    # A child of os.fork() can get here too.
    if os.getpid() == process:
        frame = bytearray()
        encode(reply, frame, sys.maxsize, depth=-1)
        with open("/run/reply", "wb") as file:
            file.write(frame)


if __name__ == "__main__":
    main()
