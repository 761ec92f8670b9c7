"""The host's arrays and frames. They go through the default guest, which only holds them."""

import datetime
import decimal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from samples import ARRAYS, FRAMES, assert_same

import wardian


@pytest.mark.parametrize("name", [*FRAMES, *ARRAYS])
def test_it_comes_back_as_it_went(sandbox, name):
    sent = (FRAMES | ARRAYS)[name]
    assert_same(sandbox.eval("x", x=sent), sent)


def test_a_table_is_read_without_pandas(sandbox):
    table = sandbox.eval("x", x=FRAMES["gaps"])
    assert table.columns == ["count", "flag", "word", "day", "size"]
    noon = datetime.datetime(2021, 3, 28, 10, tzinfo=datetime.timezone.utc)
    assert table.rows() == [(2**40, True, "a", noon, "large"), (None,) * 5]
    assert table["day"][0].hour == 12
    assert sandbox.eval("x", x=FRAMES["levels"]).index == [("a", 1), ("b", 2)]


def test_scalars_are_plain_values(sandbox):
    sent = [np.int8(3), np.float32(0.5), np.True_, np.str_("a"), pd.NA, pd.NaT, np.longdouble(2)]
    sent += [np.datetime64("2020-01"), pd.Timedelta("1h"), np.uint64(2**64 - 1)]
    times = "datetime.datetime(2020, 1, 1, 0, 0), datetime.timedelta(seconds=3600)"
    expected = f"[3, 0.5, True, 'a', None, None, 2.0, {times}, {2**64 - 1}]"
    assert sandbox.eval("repr(x)", x=sent) == expected


def test_a_host_without_numpy_makes_and_reads_both():
    code = """
import sys
sys.modules.update(numpy=None, pandas=None)
from wardian import Array, Sandbox, Table
given = {"t": Table({"n": [1, 2], "s": ["a", None]}), "a": Array([[1.5], [2.0]])}
table, grid = Sandbox().eval("t, a", **given)
print(table.rows(), grid.dtype, grid.shape, grid.tolist())
"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed == "[(1, 'a'), (2, None)] float64 (2, 1) [[1.5], [2.0]]\n"


def test_what_cannot_enter_is_named(sandbox):
    with pytest.raises(TypeError, match="the type Context cannot enter"):
        sandbox.eval("x", x=pd.DataFrame({"a": [decimal.Context()]}))
    with pytest.raises(ValueError, match="equally long"):
        wardian.Table({"a": [1], "b": []})


def test_one_long_text_does_not_make_every_item_that_wide():
    assert wardian.Array(["x" * 10**5, *[""] * 10**5]).to_numpy().dtype == object
