"""plotly, whose figures are shown as files of HTML."""

from __future__ import annotations

from recipe.edits import Edit
from recipe.pins import Pin

from ..parts import Package

_SHA256 = "b8f1723ead232c788fd26f1d49d2635d99f0040fc3b4a2544c4d90c490af6e95"

PACKAGE = Package(
    Pin("pypi", "plotly", "7.3.0", (_SHA256,)),
    edits=(
        Edit(
            "plotly/io/_renderers.py",
            "    # Mimetype renderers\n    bundle = renderers._build_mime_bundle(",
            """    from _wardian_data.figures import show_plotly
    return show_plotly(fig, fig_dict, kwargs.get("config"))
    bundle = renderers._build_mime_bundle(""",
        ),
    ),
    # For Jupyter.
    left_out=("labextension", "widgetbundle.js", "plotly-*.data"),
)
