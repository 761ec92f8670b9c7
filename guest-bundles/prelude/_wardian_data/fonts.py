"""Makes matplotlib take a character that a font lacks from the policy's fonts, or from ours."""

import dataclasses
import os
from typing import Any

from matplotlib import _mathtext, font_manager
from matplotlib.font_manager import FontManager, FontPath, fontManager

_OURS = FontPath("/usr/share/fonts/truetype/wqy/wqy-microhei.ttc", 0)
_OF_THE_POLICY = "/opt/share/fonts"
# Code asks for these to get Chinese, Japanese or Korean, and would be warned once for each label.
_OTHER_NAMES = """
    AppleGothic, Arial Unicode MS, Heiti TC, Hiragino Sans, IPAGothic, IPAexGothic, MS Gothic,
    Malgun Gothic, Meiryo, Microsoft JhengHei, Microsoft YaHei, NanumGothic, Noto Sans CJK JP,
    Noto Sans CJK KR, Noto Sans CJK SC, Noto Sans CJK TC, Noto Sans JP, Noto Sans KR, Noto Sans SC,
    PingFang SC, SimHei, SimSun, WenQuanYi Zen Hei, Yu Gothic
"""

_find_fonts = FontManager._find_fonts_by_props
_get_math_glyph = _mathtext.UnicodeFonts._get_glyph
_added: list[FontPath] = []


def install() -> None:
    ours = next(entry for entry in fontManager.ttflist if entry.fname == _OURS.path)
    for name in [ours.name, *map(str.strip, _OTHER_NAMES.split(","))]:
        entries = (dataclasses.replace(ours, name=name, weight=weight) for weight in (400, 700))
        fontManager.ttflist.extend(entries)
    FontManager.ttflist = property(_listed, _set_listed)
    FontManager._find_fonts_by_props = _find_fonts_and_fallbacks
    _mathtext.UnicodeFonts._get_glyph = _get_math_glyph_or_fallback


def _fallbacks() -> list[FontPath]:
    """The snapshot serves every policy, so it cannot know the policy's."""
    if not _added and os.path.isdir(_OF_THE_POLICY):
        paths = sorted(entry.path for entry in os.scandir(_OF_THE_POLICY))
        _added.extend(FontPath(path, 0) for path in paths)
        listed = vars(fontManager)["ttflist"]
        earlier = len(listed)
        for path in paths:
            fontManager.addfont(path)
        # Of two with one name, the first is taken.
        listed[:] = listed[earlier:] + listed[:earlier]
    return [*_added, _OURS]


def _listed(manager: Any) -> Any:
    _fallbacks()
    return vars(manager)["ttflist"]


def _set_listed(manager: Any, entries: Any) -> None:
    vars(manager)["ttflist"] = entries


def _find_fonts_and_fallbacks(manager: Any, prop: Any, fontext: str = "ttf", **options: Any) -> Any:
    if fontext != "ttf":
        return _find_fonts(manager, prop, fontext, **options)
    fallbacks = [*_fallbacks(), manager.findfont("DejaVu Sans")]
    return list(dict.fromkeys([*_find_fonts(manager, prop, **options), *fallbacks]))


def _get_math_glyph_or_fallback(fonts: Any, name: str, kind: str, symbol: str) -> Any:
    """A label with any `$...$` in it is all set as mathematics."""
    if len(symbol) == 1 and not fonts._get_font("default").get_char_index(ord(symbol)):
        for font in map(font_manager.get_font, _fallbacks()):
            if font.get_char_index(ord(symbol)):
                return font, ord(symbol), False
    return _get_math_glyph(fonts, name, kind, symbol)
