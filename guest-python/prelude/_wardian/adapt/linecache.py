"""Gives tracebacks, warnings and `inspect` the lines of scripts, which no file may still have."""

from typing import Any

from _wardian_native import sources


def adapt(linecache: Any) -> None:
    from_file = linecache.updatecache

    def updatecache(filename: str, module_globals: object = None) -> Any:
        source = sources.get(filename)
        if source is None:
            return from_file(filename, module_globals)
        import io
        import tokenize

        if isinstance(source, bytes):
            try:
                encoding, _ = tokenize.detect_encoding(io.BytesIO(source).readline)
            except SyntaxError:
                return []
            source = source.decode(encoding, "replace")
        lines = [line.rstrip("\n") + "\n" for line in io.StringIO(source, newline=None)]
        # A copy, since shim/sources.c takes a reference to the name for a use of the script.
        name = "".join(list(filename))
        linecache.cache[name] = len(source), None, lines, name
        return lines

    linecache.updatecache = updatecache
