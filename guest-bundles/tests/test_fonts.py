"""Characters that matplotlib's own fonts lack."""

import pytest

import wardian

START = (
    "import io, warnings, matplotlib.pyplot as plt\nwarnings.simplefilter('error', UserWarning)\n"
)
# A character that a font lacks is a box, and every box of a script looks the same.
DIFFERENT_PICTURES = """
def picture(label):
    figure = plt.figure(figsize=(2, 1))
    figure.text(0.1, 0.5, label, **style)
    for kind in ("pdf", "svg", "png"):
        figure.savefig(file := io.BytesIO(), format=kind)
    plt.close(figure)
    return file.getvalue()
len({picture(label) for label in labels})
"""
# A font whose one letter is a triangle at U+0E01, which is Thai.
MAKE_FONT = """
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
pen = TTGlyphPen(None)
pen.moveTo((0, 0)); pen.lineTo((400, 700)); pen.lineTo((800, 0)); pen.closePath()
font = FontBuilder(1000)
font.setupGlyphOrder([".notdef", "ko"])
font.setupCharacterMap({0xE01: "ko"})
font.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "ko": pen.glyph()})
font.setupHorizontalMetrics({".notdef": (800, 0), "ko": (800, 0)})
font.setupHorizontalHeader(ascent=800, descent=-200)
font.setupNameTable({"familyName": "Meiryo", "styleName": "Regular"})
font.setupOS2(); font.setupPost(); font.save("thai.ttf")
"""


@pytest.mark.parametrize(
    ("before", "style"),
    [
        ("", {}),
        ("", {"family": "serif", "weight": "bold"}),
        ("import seaborn; seaborn.set_theme()", {}),
        ("plt.rcParams['font.sans-serif'] = ['SimHei']", {}),
        ("plt.rcParams['font.family'] = 'Noto Sans CJK JP'", {"weight": "bold"}),
    ],
)
def test_chinese_japanese_and_korean_are_drawn_without_a_warning(box, before, style):
    labels = ["销", "售", "売", "あ", "ア", "매", "출", "売 $x^2$", "上 $x^2$", "\N{MINUS SIGN}1"]
    inputs = {"labels": labels, "style": style}
    outcome = box.run(START + before + DIFFERENT_PICTURES, inputs=inputs)
    assert (outcome.result, outcome.stderr, outcome.error) == (len(labels), "", None)


def test_korean_letters_are_as_wide_as_chinese_ones(box):
    code = "[round(plt.figtext(0, 0, t * 20).get_window_extent().width, -1) for t in '매売']"
    korean, chinese = box.eval(START + code)
    assert korean == chinese


def policy_with(font, guest):
    policy = font.with_name("policy.toml")
    policy.write_text(f"version = 1\nextends = '{guest}'\npython.fonts = ['{font.name}']\n")
    return policy


def test_a_policys_font_fills_gaps_has_its_name_and_stays_with_a_saved_session(
    box, guest, tmp_path
):
    (font := tmp_path / "thai.ttf").write_bytes(box.run(MAKE_FONT).files[0].content)
    draw = START + DIFFERENT_PICTURES
    inputs = {"labels": ["ก", ""], "style": {}}
    assert "missing from font" in box.run(draw, inputs=inputs).error.message
    with_font = wardian.Sandbox(policy_with(font, guest))
    assert with_font.eval(draw, **inputs) == 2
    find = "from matplotlib.font_manager import findfont; str(findfont('Meiryo'))"
    assert with_font.eval(find).endswith("thai.ttf")
    assert box.load(with_font.session().save()).eval(draw, **inputs) == 2


def test_a_file_that_is_no_font_is_refused_by_name(guest, tmp_path):
    (font := tmp_path / "notes.ttf").write_text("not a font")
    with pytest.raises(wardian.ConfigError, match=r"python\.fonts: .*notes\.ttf is not a font"):
        wardian.Sandbox(policy_with(font, guest))


def test_dejavu_is_where_debian_has_it(box):
    code = "from PIL import ImageFont; ImageFont.truetype(path).getname()"
    path = "/usr/share/fonts/truetype/dejavu/DejaVuSans-Bold.ttf"
    assert box.eval(code, path=path) == ("DejaVu Sans", "Bold")
