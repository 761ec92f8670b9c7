"""Word, PowerPoint, Excel, PDF, HTML and TIFF files, read and written in the guest."""

import io
import zipfile

import pytest

TABLE_IN_A_PDF = """
from reportlab.platypus import SimpleDocTemplate, Table
grid = Table([["fruit", "kg"], ["pears", "41"]], style=[("GRID", (0, 0), (-1, -1), 1, "black")])
SimpleDocTemplate("plain.pdf").build([grid])
"""


def files_of(outcome):
    assert outcome.ok, outcome.error
    return {file.path: file.content for file in outcome.files}


@pytest.mark.parametrize("algorithm", ["RC4-40", "RC4-128", "AES-128", "AES-256-R5", "AES-256"])
def test_a_pdf_that_is_encrypted_with_an_empty_password_opens(box, algorithm):
    code = f"""{TABLE_IN_A_PDF}
import pdfplumber, pypdf
writer = pypdf.PdfWriter(clone_from="plain.pdf")
writer.encrypt("", "owner", algorithm={algorithm!r})
writer.write("locked.pdf")
reader = pypdf.PdfReader("locked.pdf")
page = pdfplumber.open("locked.pdf").pages[0]
reader.is_encrypted, reader.pages[0].extract_text().split(), page.extract_table()
"""
    rows = [["fruit", "kg"], ["pears", "41"]]
    assert box.eval(code) == (True, [*rows[0], *rows[1]], rows)


@pytest.mark.parametrize(
    ("key_bytes", "expected"),
    [
        (16, "69c4e0d86a7b0430d8cdb78070b4c55a"),
        (24, "dda97ca4864cdfe06eaf70a0ec0d7191"),
        (32, "8ea2b7ca516745bfeafc49904b496089"),
    ],
)
def test_aes_gives_the_examples_of_fips_197_and_chains_its_blocks(box, key_bytes, expected):
    code = """
from _wardian_data.ciphers import AES
alone, chained = AES.new(key, AES.MODE_ECB), AES.new(key, AES.MODE_CBC, bytes(16))
first = alone.encrypt(block)
second = bytes(a ^ b for a, b in zip(first, block))
first.hex(), alone.decrypt(first), chained.encrypt(block + second).hex(), chained.decrypt(first * 2)
"""
    block = bytes(range(0, 256, 0x11))
    second = bytes(a ^ b for a, b in zip(bytes.fromhex(expected), block, strict=True))
    got = box.eval(code, key=bytes(range(key_bytes)), block=block)
    assert got == (expected, block, expected * 2, block + second)


TEXTS = {
    "gb18030": "销售额 € 𠀀 ḿ 한",
    "gbk": "销售额 镕",
    "big5": "銷售額",
    "cp932": "売上① ㈱ 髙",
    "shift_jis": "売上 ｶﾅ",
    "euc-jp": "売上 ｶﾅ 丂",
    "iso-2022-jp": "売上 a 終わり",
    "euc-kr": "매출",
    "cp949": "매출 똠",
    "koi8-r": "Продажи",
    "windows-1251": "Продажи №",
    "tis-620": "ยอดขาย",
}


@pytest.mark.parametrize("encoding", TEXTS)
def test_html_and_xml_are_read_and_written_whole_in_each_encoding(box, encoding):
    code = """
import lxml.html
from lxml import etree
rows = "".join(f"<p>{text}{'x' * (n % 5)}</p>" for n in range(3000))
page = f'<html><head><meta charset="{name}"></head><body>{rows}</body></html>'.encode(name)
xml = f'<?xml version="1.0" encoding="{name}"?><a>{rows}</a>'.encode(name)
parser = etree.XMLParser()
for at in range(0, len(xml), 7):
    parser.feed(xml[at : at + 7])
trees = [lxml.html.fromstring(page), etree.fromstring(xml), parser.close()]
trees[1].text = "\\N{SNOWMAN}"
written = etree.tostring(trees[1], encoding=name).decode(name).partition("<a>")[2]
[[p.text for p in tree.iter("p")] for tree in trees], written.removesuffix(rows + "</a>")
"""
    read, snowman = box.eval(code, name=encoding, text=TEXTS[encoding])
    assert read == [[TEXTS[encoding] + "x" * (n % 5) for n in range(3000)]] * 3
    assert snowman == ("☃" if encoding == "gb18030" else "&#9731;")


@pytest.mark.parametrize(
    ("encoding", "data", "text"),
    [
        ("shift_jis", b"\x87\x40\xf0\x40", "①\ue000"),
        ("cp936", b"\x80", "€"),
        ("gb2312", b"\x86\xb4", "喆"),
        ("euc-jp", b"\xad\xa1", "①"),
        ("euc-kr", b"\x8c\x63", "똠"),
        ("big5", b"\xf9\xd6", "碁"),
        ("cp949", b"\xc9\xa1", "\ufffd"),
        ("euc-jp", b"\xa4", "\ufffd"),
        ("windows-1255", b"\xca\xe0", "\ufffdא"),
    ],
)
def test_a_page_is_not_cut_at_bytes_that_its_encoding_lacks(box, encoding, data, text):
    page = b"<meta charset=%s>" % encoding.encode() + b"<p>a%s b</p>" % data * 2000
    code = "import lxml.html; [p.text for p in lxml.html.fromstring(page).iter('p')]"
    assert box.eval(code, page=page) == [f"a{text} b"] * 2000


def test_a_value_that_declines_to_be_a_picture_is_shown_as_text(box):
    outcome = box.run("import sympy; x = sympy.Symbol('x'); display(x + 1); x**2")
    assert (outcome.stdout, outcome.files, outcome.warnings) == ("x + 1\n", [], [])


@pytest.mark.parametrize(
    "xml",
    [
        b'<?xml version="1.0" encoding="euc-jp"?><a>\xa4\x20</a>',
        b'<?xml version="1.0" encoding="cp932"?><a/>\x82',
        b'<?xml version="1.0" encoding="unicode_escape"?><a/>',
        b'<?xml version="1.0" encoding="zlib"?><a/>',
    ],
)
def test_bytes_that_are_not_in_their_encoding_are_an_error(box, xml):
    outcome = box.run("from lxml import etree; etree.fromstring(xml)", inputs={"xml": xml})
    assert outcome.error.type == "XMLSyntaxError"


@pytest.mark.parametrize(
    "compression", ["tiff_lzw", "tiff_adobe_deflate", "group4", "zstd", "jpeg"]
)
def test_a_compressed_tiff_comes_back_as_it_was(box, compression):
    code = """
from PIL import Image
image = Image.new("1" if compression == "group4" else "L", (64, 64), 255)
image.paste(0, (8, 8, 24, 24))
image.save("a.tif", compression=compression)
again = Image.open("a.tif")
again.info["compression"], again.tobytes() == image.tobytes()
"""
    assert box.eval(code, compression=compression) == (compression, True)


def test_the_packages_that_are_imported_when_asked_work(box):
    code = r"""
import bs4, jinja2, networkx, pickle, pytz, regex, sympy, tqdm, xlrd
x = sympy.Symbol("x")
[
    str(sympy.integrate(x * sympy.exp(x))),
    networkx.shortest_path(networkx.cycle_graph(5), 0, 3),
    pickle.loads(pickle.dumps(regex.compile(r"\p{Han}+"))).findall("a売上b"),
    bs4.BeautifulSoup("<p>a<p>b", "html5lib").select("p")[1].text,
    jinja2.Template("{{ '<' | e }}").render(),
    str(pytz.timezone("Asia/Tokyo")),
    sum(tqdm.tqdm(range(4))),
]
"""
    assert box.eval(code) == ["(x - 1)*exp(x)", [0, 4, 3], ["売上"], "b", "&lt;", "Asia/Tokyo", 6]


@pytest.mark.parametrize("ending", ["fig.show()", "fig", "fig.show(); fig", "display(fig)"])
def test_a_plotly_figure_that_is_shown_is_one_page_that_needs_no_network(box, ending):
    code = f"import plotly.express as px; fig = px.bar(x=['pears'], y=[41]); {ending}"
    files = files_of(box.run(code))
    assert list(files) == ["figure-1.html"]
    assert b'"pears"' in files["figure-1.html"] and b"<script src" not in files["figure-1.html"]


def test_a_document_is_edited_over_calls_that_are_rolled_back_and_saved(box):
    session = box.session()
    assert session.run("import docx; memo = docx.Document(); memo.add_paragraph('kept')").ok
    assert session.run("memo.add_paragraph('undone')\nwhile True: pass", fuel=10**9).rolled_back
    again = box.load(session.save())
    written = files_of(again.run("memo.add_paragraph('later'); memo.save('memo.docx')"))
    text = zipfile.ZipFile(io.BytesIO(written["memo.docx"])).read("word/document.xml")
    assert [word in text for word in (b"kept", b"undone", b"later")] == [True, False, True]


def test_the_document_that_was_opened_ahead_is_like_any_other(box):
    code = """
import docx
for name in ("first", "second", "restyled"):
    memo = docx.Document()
    memo.add_paragraph("pears")
    if name == "restyled":
        memo.styles["Normal"].font.name = "Orchard Sans"
    memo.save(name)
"""
    archives = [zipfile.ZipFile(io.BytesIO(file)) for file in files_of(box.run(code)).values()]
    first, restyled, second = ({name: it.read(name) for name in it.namelist()} for it in archives)
    assert first == second and first["word/document.xml"].count(b"pears") == 1
    assert b"Orchard Sans" in restyled["word/styles.xml"]
