"""regex."""

from __future__ import annotations

from recipe.pins import Pin

from ..parts import Package, Sources, one_more_parameter

_SHA256 = "cfbc5e9c225da35b048d3db929e2ab554489b734e481310fe60df1b56b91ab86"
_SIGNATURES = tuple(
    one_more_parameter("src/_regex.c", f"PyObject* {function}")
    for function in (
        "match_allcaptures(MatchObject* self",
        "match_allspans(MatchObject* self",
        "match_capturesdict(MatchObject* self",
        "pattern_groupindex(PyObject* self_",
        "pattern_pickled_data(PyObject* self_",
    )
)

PACKAGE = Package(
    Pin("sdist", "regex", "2026.12.32", (_SHA256,)),
    edits=_SIGNATURES,
    folders=("regex",),
    modules={"regex._regex": Sources(("src/*.c",))},
)
