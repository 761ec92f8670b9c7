"""Does common work once, so that the snapshot has its modules imported and its caches filled."""

import importlib
import io
from typing import Any
from unittest import mock

import docx
import numpy
import pandas
import pyarrow.compute
from matplotlib import pyplot

_MODULES = """
    numpy.fft numpy.linalg numpy.polynomial numpy.random numpy.testing numpy.char numpy.strings
    pandas.testing openpyxl yaml seaborn PIL.Image PIL.ImageDraw PIL.JpegImagePlugin
    matplotlib.backends.backend_svg matplotlib.backends.backend_pdf
    bs4 html5lib jinja2 lxml.html pandas.io.formats.style pptx pyarrow.csv pyarrow.feather pypdf
    reportlab.pdfgen.canvas reportlab.platypus tabulate xlsxwriter _wardian_data.iconv
"""
_SALES = "day,shop,total\n2020-01-02,north,1.5\n2020-02-03,south,2\n2020-02-04,north,\n"


def warm_up() -> None:
    for name in _MODULES.split():
        importlib.import_module(name)
    for _ in range(3):
        sales = pandas.read_csv(io.StringIO(_SALES), parse_dates=["day"])
        totals = sales.groupby("shop")["total"].sum()
        repr([sales.merge(totals.reset_index(), on="shop").sort_values("day"), sales.describe()])
        repr([totals, sales.shop.str.upper().value_counts(), numpy.arange(3.0), sales.to_csv()])
        pandas.read_parquet(io.BytesIO(sales.to_parquet()))
        _write_report()
    # Arrow lists all the time zones when it first needs one.
    pyarrow.compute.hour(pyarrow.array([0], pyarrow.timestamp("s", "Etc/UTC")))
    # A font reads its file for as long as it is cached, and no descriptor outlasts the snapshot.
    with mock.patch("io.open", _open_fonts_in_memory):
        _draw(sales, totals)


def _write_report() -> None:
    report = docx.Document()
    report.add_heading("Totals")
    report.add_paragraph("By shop").add_run(".").bold = True
    report.add_table(1, 1).cell(0, 0).text = "north"
    # The snapshot's clock stands before the first date that a ZIP file can hold.
    with mock.patch("time.localtime", return_value=(2000, 1, 1, 0, 0, 0)):
        report.save(io.BytesIO())


class _File(io.BytesIO):
    name: str


def _open_fonts_in_memory(name: Any, *args: Any, **kwargs: Any) -> Any:
    if not str(name).endswith((".ttf", ".ttc")):
        return open(name, *args, **kwargs)
    with open(name, "rb") as file:
        font = _File(file.read())
        font.name = file.name
    return font


def _draw(sales: Any, totals: Any) -> None:
    _, (left, right) = pyplot.subplots(1, 2)
    totals.plot.bar(ax=left, title="Totals", legend=True)
    right.plot(sales.day, sales.total, "o-")
    right.set_xlabel("$x^2$")
    pyplot.savefig(io.BytesIO(), format="png", bbox_inches="tight")
    pyplot.close("all")
