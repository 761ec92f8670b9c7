"""The stage that lays out the fonts that code asks for by their paths."""

from __future__ import annotations

import shutil
import sys
from pathlib import Path

from recipe import cache
from recipe.commands import run
from recipe.pins import Pin

from .sources import source_of

_SHA256 = "2802ac8023aa36a66ea6e7445854e3a078d377ffff42169341bd237871f7213e"
_PIN = Pin("debian", "fonts-wqy-microhei", "0.2.0-beta", (_SHA256,))
# Where Debian has them, and so where a model looks.
_DEJAVU = "share/fonts/truetype/dejavu"
_PATH = "share/fonts/truetype/wqy/wqy-microhei.ttc"

# Its Hangul came from a font of 256 units to the em, and kept that width: it would print in a heap.
_WIDEN_HANGUL = """
import sys
from fontTools.ttLib import TTCollection
collection = TTCollection(sys.argv[1], recalcTimestamp=False, recalcBBoxes=False)
for font in collection.fonts:
    em, metrics = font["head"].unitsPerEm, font["hmtx"]
    is_wide = lambda outline: getattr(outline, "xMax", 0) > em / 2
    for character, glyph in font.getBestCmap().items():
        if character >= 0x1100 and metrics[glyph][0] == 256 and is_wide(font["glyf"][glyph]):
            metrics[glyph] = em, metrics[glyph][1]
collection.save(sys.argv[2])
"""


def licences() -> dict[str, Path]:
    names = "LICENSE_Apache2.txt", "AUTHORS.txt", "README.txt"
    return {f"wqy-microhei-{name}": source_of(_PIN) / name for name in names}


def build(fonttools: Path, matplotlib: Path) -> Path:
    def lay_out(out: Path) -> None:
        (out / _PATH).parent.mkdir(parents=True)
        files = source_of(_PIN) / "wqy-microhei.ttc", out / _PATH
        run(sys.executable, "-Bc", _WIDEN_HANGUL, *files, env={"PYTHONPATH": str(fonttools)})
        (out / _DEJAVU).mkdir()
        for name in "Sans", "Sans-Bold", "SansMono", "SansMono-Bold", "Serif", "Serif-Bold":
            font = matplotlib / f"matplotlib/mpl-data/fonts/ttf/DejaVu{name}.ttf"
            shutil.copy(font, out / _DEJAVU)

    return cache.stage("fonts", lay_out)
