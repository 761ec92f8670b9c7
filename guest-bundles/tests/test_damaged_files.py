"""A damaged file gives the package's own exception. `DAMAGED_FILES=N` tries more of each kind."""

import os

import pytest

CASES = int(os.environ.get("DAMAGED_FILES", "150"))
START = """
import io, logging, random, warnings
import docx, pandas as pd, pypdf
from lxml import etree
from PIL import Image
from reportlab.pdfgen.canvas import Canvas

warnings.simplefilter("ignore")
logging.disable()
frame = pd.DataFrame({"n": range(40), "s": list("ab") * 20, "l": [[1.5, None], []] * 20})
frame["c"] = frame.s.astype("category")
picture = Image.radial_gradient("L").resize((24, 24))
markup = '<?xml version="1.0" encoding="euc-jp"?>'
markup += '<!DOCTYPE a [<!ENTITY e "売">]><a b="&e;">上<c/></a>'

def write_pdf(file):
    canvas = Canvas(file, pageCompression=0)
    canvas.drawString(9, 9, "pears")
    canvas.save()
"""
DAMAGE = """
whole = io.BytesIO()
write(whole)
read(io.BytesIO(whole.getvalue()))
refused = 0
for seed in seeds:
    chance, content = random.Random(seed), bytearray(whole.getvalue())
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(content))
        new = chance.choice([chance.randbytes(1), b"\\xff\\xff\\xff\\x7f", b"\\xff" * 8, bytes(4)])
        content[at : at + len(new)] = new
    print(seed, flush=True)
    try:
        read(io.BytesIO(content))
    except Exception:
        refused += 1
refused
"""
KINDS = {
    "parquet": ("frame.to_parquet(file, compression=None)", "pd.read_parquet(file)"),
    "zstd": ("frame.to_parquet(file, compression='zstd')", "pd.read_parquet(file)"),
    "feather": ("frame.to_feather(file, compression='uncompressed')", "pd.read_feather(file)"),
    "xml": ("file.write(markup.encode('euc-jp'))", "etree.parse(file)"),
    "html": ("file.write(frame[:3].to_html().encode())", "pd.read_html(file, flavor='lxml')"),
    "tiff": ("picture.save(file, 'tiff', compression='tiff_lzw')", "Image.open(file).load()"),
    "docx": ("docx.Document().save(file)", "docx.Document(file)"),
    "pdf": ("write_pdf(file)", "pypdf.PdfReader(file).pages[0].extract_text()"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_no_damage_crashes_the_guest(box, kind):
    write, read = KINDS[kind]
    code = f"{START}\ndef write(file): {write}\ndef read(file): {read}\n{DAMAGE}"
    refused = 0
    for first in range(0, CASES, 50):
        outcome = box.run(code, inputs={"seeds": list(range(first, first + 50))})
        assert outcome.ok, (outcome.status, outcome.stdout.split()[-1:], outcome.error)
        refused += outcome.result
    assert refused
