"""Brings the interpreter to the state that every run starts from."""

import builtins
import gc
import importlib.util
import io
import linecache
import os
import signal
import site
import sys
import time
from collections.abc import Iterable

from _wardian_native import sources

from . import absent, pipes, threads, twins, values
from .host_errors import HostError

_WORKSPACE = "/work"

# Importing these takes from one to a hundred milliseconds, and memory that no run touches is free.
_COMMON_MODULES = """
    abc argparse array ast base64 bisect calendar collections collections.abc contextlib copy csv
    dataclasses datetime decimal enum fractions functools glob hashlib heapq inspect io itertools
    json logging math numbers operator os pathlib pickle pprint random re shutil statistics string
    struct tempfile textwrap time tokenize traceback types typing unicodedata uuid warnings weakref
    asyncio concurrent.futures.thread difflib gzip hmac queue secrets sqlite3 threading unittest
    unittest.mock urllib.parse zipfile zoneinfo
    concurrent.futures.process multiprocessing.managers multiprocessing.pool
    multiprocessing.popen_fork multiprocessing.popen_spawn_posix multiprocessing.resource_tracker
    multiprocessing.sharedctypes multiprocessing.synchronize
    _strptime encodings.ascii encodings.latin_1 encodings.utf_8_sig encodings.unicode_escape
"""


def preload(modules: Iterable[str], packages: list[str]) -> None:
    # Much code uses it as infinity. recipe/edits/ makes C code accept it.
    sys.maxsize = 2**63 - 1
    threads.install()
    pipes.install()
    twins.install()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    vars(builtins)["HostError"] = HostError
    for name in _COMMON_MODULES.split():
        importlib.import_module(name)
    vars(time)["tzset"] = importlib.import_module("_wardian.time_zone").tzset
    values.frames = importlib.import_module("_wardian.frames")
    importlib.import_module("_wardian.judging.steps")
    # Only an optional guest has it.
    if importlib.util.find_spec("_wardian_data"):
        try:
            importlib.import_module("_wardian_data").prepare()
        except Exception:
            # The outcome's traceback leaves out all that the prelude called.
            importlib.import_module("traceback").print_exc()
            raise
    use_packages(packages)
    for name in modules:
        importlib.import_module(name)
    # Imported late, because it imports modules that need the threads above.
    importlib.import_module("_wardian.warm_up").warm_up()


def use_packages(packages: list[str]) -> None:
    """Once for the snapshot, or else once for each run or session. It follows `.pth` files."""
    if packages and "/opt" not in sys.path:
        absent.packages += packages
        # A pin holds even where the guest has another version.
        own = [path for path in sys.path if path.endswith("/site-packages")]
        sys.path.insert(sys.path.index(own[0]) if own else len(sys.path), "/opt")
        site.addsitedir("/opt", {"/opt"})
        if own:
            _forget_modules({name.removesuffix(".py") for name in os.listdir("/opt")})


def _forget_modules(tops: set[str]) -> None:
    if replaced := tops.intersection(sys.modules) - sys.stdlib_module_names:
        for name in [name for name in sys.modules if name.partition(".")[0] in replaced]:
            del sys.modules[name]


def define_names(paths: str) -> None:
    """As `import math` and `from decimal import Decimal` do, but a session keeps its own values."""
    namespace = vars(sys.modules["__main__"])
    for path in paths.split():
        module, _, name = path.rpartition(".")
        if name not in namespace:
            found = __import__(module, fromlist=[name]) if module else __import__(name)
            namespace[name] = getattr(found, name) if module else found


def name_script(filename: str, arguments: list[str]) -> None:
    sys.modules["__main__"].__file__ = filename
    sys.argv[:] = [os.path.basename(filename), *arguments]


def seal() -> None:
    name_script(f"{_WORKSPACE}/main.py", [])
    sys.path.insert(0, _WORKSPACE)
    sources.clear()
    linecache.clearcache()
    gc.collect()
    # Each run has its own descriptors, so one from now would name another file, or none.
    for file in gc.get_objects():
        if type(file) is io.FileIO and not file.closed and file.fileno() > 2:
            file.close()
    # A collection during a run then visits, and dirties, only the run's own objects.
    gc.freeze()
