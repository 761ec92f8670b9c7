"""Exercises common paths, so that the snapshot has their bytecode specialised and caches filled."""

import collections
import dataclasses
import datetime
import io
import json
import random
import re
import statistics
import traceback

_PATTERNS = (r"^[A-Z][a-z]*\b", r"(?P<key>\w+)\s*=\s*(.*?);", r"[^,\s]+|\S{2,4}$", r"(?i)(?:ab)+c?")


def warm_up() -> None:
    for _ in range(20):
        _use_the_library()
    # No run may find a result of this in a cache.
    re.purge()


def _use_the_library() -> None:
    re.purge()
    for pattern in _PATTERNS:
        re.search(pattern, "Key = value;")
        re.sub(pattern, "", "Some text, and more")
    json.loads(json.dumps({"list": [1, 2.5, None], "text": "words"}))
    json.dumps([{"nested": True}], indent=2, sort_keys=True)
    moment = datetime.datetime.fromisoformat("2001-02-03T04:05:06") - datetime.timedelta(hours=7)
    print(f"{moment:%Y-%m-%d}", moment.date(), file=io.StringIO())
    numbers = random.Random(0).choices(range(9), k=20)
    collections.Counter(numbers).most_common(2)
    statistics.mean(numbers)
    dataclasses.make_dataclass("Point", ["across", "down"])(1, 2)
    try:
        json.loads("")
    except ValueError as error:
        "".join(traceback.TracebackException.from_exception(error, compact=True).format())
