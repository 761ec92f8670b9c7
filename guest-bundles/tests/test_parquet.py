"""pyarrow, and pandas beside it."""

import pytest

START = """
import datetime, decimal
import numpy as np, pandas as pd, pyarrow as pa, pyarrow.compute as pc, pyarrow.parquet as pq
frame = pd.DataFrame({
    "id": [2**40, -1, 3],
    "name": ["売上", None, "b"],
    "kind": pd.Categorical(["x", "y", "x"]),
    "when": pd.to_datetime(["2040-07-01", "1900-01-01", None], utc=True).tz_convert("Europe/Oslo"),
    "price": [decimal.Decimal("1.10"), decimal.Decimal("-2.25"), None],
})
"""


@pytest.mark.parametrize(
    ("kind", "codec"),
    [("parquet", codec) for codec in ("snappy", "gzip", "brotli", "lz4", "zstd", None)]
    + [("feather", codec) for codec in ("lz4", "zstd", "uncompressed")],
)
def test_a_frame_comes_back_as_it_was(box, kind, codec):
    code = f"frame.to_{kind}('f', compression={codec!r}); pd.read_{kind}('f').equals(frame)"
    assert box.eval(START + code) is True


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("frame.name.dtype.storage", "pyarrow"),
        ("frame.name.str.contains(r'\\p{Han}').tolist()", [True, False, False]),
        ("pd.Series(['ǆ ß']).str.upper().str.len().dtype.name", "int64"),
        ("hash(pa.scalar(2**40)) == hash(pa.scalar(2**40))", True),
        ("pa.array(np.arange(3)).type == pa.array([1]).type == pa.int64()", True),
        ("pa.Tensor.from_numpy(np.eye(2, 3)).to_numpy().strides", (24, 8)),
        ("pc.hour(pa.array([0], pa.timestamp('s', 'Asia/Tokyo'))).to_pylist()", [9]),
        (
            "frame.to_parquet('d', partition_cols=['kind'])\n"
            "pd.read_parquet('d', filters=[('kind', '=', 'x'), ('id', '>', 3)]).id.tolist()",
            [2**40],
        ),
        (
            "t = pa.table({'k': [1, 1, 2], 'v': [1, 2, 4]})\n"
            "sums = t.group_by('k').aggregate([('v', 'sum')])\n"
            "t.join(sums, 'k').sort_by('v')['v_sum'].to_pylist()",
            [3, 3, 4],
        ),
        (
            "open('c', 'w').write('a,b\\n1,x\\n')\n"
            "pd.read_csv('c', engine='pyarrow').to_dict('list')",
            {"a": [1], "b": ["x"]},
        ),
    ],
)
def test_it_gives_what_it_gives_on_linux(box, code, expected):
    assert box.eval(START + code) == expected


def test_columns_of_arrow_cross_to_the_host(box):
    code = "frame[['id', 'name']].convert_dtypes(dtype_backend='pyarrow')"
    assert box.eval(START + code).rows() == [(2**40, "売上"), (-1, None), (3, "b")]
    assert box.eval(START + "frame.name").rows() == [("売上",), (None,), ("b",)]


def test_it_works_in_threads_and_in_child_processes(box):
    code = """
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
frame.to_parquet("f")
def count(_):
    return pq.read_table("f").num_rows
[sum(pool(2).map(count, range(4))) for pool in (ThreadPoolExecutor, ProcessPoolExecutor)]
"""
    assert box.eval(START + code) == [12, 12]


@pytest.mark.parametrize(
    ("code", "limits", "status"),
    [
        ("pa.repeat(1, 10**8)", {"memory": 400 << 20}, "out_of_memory"),
        ("pa.allocate_buffer(2**32 + 8)", {}, "out_of_memory"),
        ("pc.sort_indices(pc.random(10**7))", {"fuel": 10**8}, "out_of_fuel"),
    ],
)
def test_every_limit_holds(box, code, limits, status):
    assert box.run(START + code, **limits).status == status


def test_unseeded_numbers_differ_between_runs_and_between_forks(box):
    draw = "pc.random(1)[0].as_py()"
    assert len({box.eval(START + draw) for _ in range(3)}) == 3
    session = box.session()
    assert session.run(START + draw).ok
    assert len({one.eval(draw) for one in (session.fork(), session.fork(), session)}) == 3


def test_every_time_zone_agrees_with_pythons_own(box):
    code = """
import zoneinfo
seconds = range(-2**31, 2**33, 86400 * 97 + 3571)
def differs(name):
    zone = zoneinfo.ZoneInfo(name)
    expected = [datetime.datetime.fromtimestamp(at, zone).replace(tzinfo=None) for at in seconds]
    return pc.local_timestamp(pa.array(seconds, pa.timestamp("s", name))).to_pylist() != expected
list(filter(differs, zoneinfo.available_timezones() - {"Factory"}))
"""
    assert box.eval(START + code) == []


def test_an_error_of_the_system_has_the_class_and_the_number_of_linux(box):
    error = box.run(START + "pa.OSFile('absent')").error
    assert error.type == "FileNotFoundError" and error.message.count("rrno 2]") == 2


@pytest.mark.parametrize(
    ("text", "form", "expected"),
    [
        ("2024 060", "%Y %j", "2024-02-29 00:00:00"),
        ("2024-03-05 10:00 -05:30", "%F %R %z", "2024-03-05 15:30:00"),
        ("2024-03-05 10:00:01 UTC", "%F %T %Z", "2024-03-05 10:00:01"),
        ("1700000000", "%s", "2023-11-14 22:13:20"),
        ("PM 12:05, 3 sep 68", "%p %I:%M, %d %b %y", "2068-09-03 12:05:00"),
        ("2023 10 Monday", "%Y %W %A", "2023-03-06 00:00:00"),
        ("20240131", "%Y%m%d", "2024-01-31 00:00:00"),
        ("2024-13-01", "%F", "None"),
    ],
)
def test_arrow_reads_times_as_on_linux(box, text, form, expected):
    code = """
import pyarrow.compute as pc
str(pc.strptime(text, form, "s", error_is_null=True).as_py())[:19]
"""
    assert box.eval(code, text=text, form=form) == expected


def test_a_second_csv_is_read_without_a_warning(box):
    code = "import io, pyarrow.csv as c\nfor _ in 'ab': c.read_csv(io.BytesIO(b'a\\n1\\n'))"
    outcome = box.run(code)
    assert (outcome.status, outcome.stderr) == ("ok", "")
