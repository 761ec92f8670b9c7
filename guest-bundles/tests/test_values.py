import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from samples import ARRAYS, FRAMES, assert_same

import wardian


@pytest.mark.parametrize("name", [*FRAMES, *ARRAYS])
def test_it_is_the_real_thing_in_the_guest_and_comes_back_as_it_went(box, name):
    sent = (FRAMES | ARRAYS)[name]
    kind, received = box.eval("type(x).__name__, x.copy()", x=sent)
    assert kind == type(sent).__name__
    assert_same(received, sent)


def test_host_functions_take_and_give_them(guest):
    functions = {"double": lambda table: table.to_pandas() * 2, "grid": lambda: np.eye(2)}
    box = wardian.Sandbox(guest, functions=functions)
    code = "import pandas as pd; (double(pd.DataFrame({'a': [1, 2]})) + grid()[:, :1]).a"
    assert box.eval(code).rows() == [(3.0,), (4.0,)]


def test_intervals_and_periods_arrive_as_text(box):
    code = "pd.DataFrame({'bin': pd.cut([1, float('nan')], [0, 2]), "
    code += "'month': pd.period_range('2020-01', periods=2, freq='M')})"
    assert box.eval(f"import pandas as pd; {code}").rows() == [
        ("(0, 2]", "2020-01"),
        (None, "2020-02"),
    ]


def test_json_has_numbers_for_scalars_and_a_bounded_preview_of_a_frame(guest):
    codes = [
        "{'n': np.int64(3), 'x': [np.float32(0.5), np.True_]}",
        "pd.DataFrame(np.ones((10**5, 30)))",
    ]
    lines = "\n".join(json.dumps({"code": f"import numpy as np, pandas as pd; {c}"}) for c in codes)
    command = [sys.executable, "-m", "wardian", "batch", "--policy", guest]
    scalars, frame = map(
        json.loads, subprocess.check_output(command, input=lines.encode()).splitlines()
    )
    assert scalars["result"] == {"n": 3, "x": [0.5, True]}
    assert frame["result_repr"].splitlines()[0].split() == [str(n) for n in range(30)]
    assert (
        frame["result_repr"].endswith("[100000 rows x 30 columns]")
        and len(frame["result_repr"]) < 4000
    )


def test_a_frame_beyond_the_limit_is_a_summary_with_a_warning(box):
    outcome = box.run("import numpy as np; np.zeros(10**7)")
    assert outcome.ok and isinstance(outcome.result, wardian.Opaque)
    assert "limits.value" in outcome.warnings[0]


def test_files_are_read_whether_copied_or_mounted(tmp_path, guest):
    data = tmp_path / "data"
    data.mkdir()
    (data / "t.csv").write_bytes("\ufeffn,s\r\n1,é\r\n\r\n".encode())
    pd.DataFrame({"n": [1], "s": ["é"]}).to_json(data / "t.json")
    np.save(data / "t.npy", np.array([2**40]))
    policy = tmp_path / "policy.toml"
    policy.write_text(f"version = 1\nextends = '{guest}'\nworkspace.mount_roots = ['data']")
    code = """import numpy as np, pandas as pd
tables = pd.read_csv('d/t.csv'), pd.read_json('d/t.json')
[table.values.tolist() for table in tables], np.load('d/t.npy').tolist()"""
    box, copies = wardian.Sandbox(policy), {f"d/{file.name}": file for file in data.iterdir()}
    for outcome in (box.run(code, files=copies), box.run(code, mounts={"d": data})):
        assert outcome.result == ([[[1, "é"]]] * 2, [2**40]), outcome.error


def test_exp_and_log_of_a_long_array_equal_those_of_each_item(box):
    code = """
import numpy as np
chance = np.random.default_rng(1)
items = np.concatenate([
    chance.uniform(-800, 800, 200_000), chance.uniform(0, 2, 200_000),
    chance.integers(0, 2**64, 200_000, np.uint64).view(float), [0.0, -0.0, 1.0, np.inf, -np.inf],
])
spaced = np.repeat(items, 2)[::2]
with np.errstate(all="ignore"):
    same = [np.array_equal(f(items), f(spaced), equal_nan=True) for f in (np.exp, np.log)]
    np.exp(items, out=items)
    same.append(np.array_equal(items, np.exp(spaced), equal_nan=True))
same
"""
    assert box.eval(code) == [True] * 3


def test_argsort_of_a_long_array_equals_the_stable_one(box):
    code = """
import numpy as np
chance = np.random.default_rng(1)
bits = chance.integers(-2**63, 2**63 - 1, 50_000, endpoint=True)
edges = chance.choice([0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 5e-324, -1.5], 50_000)
arrays = bits, bits % 7 - 3, bits.view(float), edges, edges[::2], bits.view(np.uint64), bits * 0
def is_sorted(a): return np.array_equal(a[a.argsort()], a[a.argsort(kind="stable")], equal_nan=True)
[is_sorted(a) and len(set(a.argsort())) == len(a) for a in arrays]
"""
    assert box.eval(code) == [True] * 7


def test_arrays_and_frames_cross_between_a_solution_and_its_test(box):
    code = """
import numpy as np, pandas as pd
def double(array): array *= 2; return array.sum()
def totals(frame): return frame.groupby("k", as_index=False).sum()
"""
    test = """
array = np.arange(6).reshape(2, 3)
assert double(array) == 30 and array[1, 2] == 10
frame = pd.DataFrame({"k": ["a", "b", "a"], "n": [1.5, 2, 3]})
pd.testing.assert_frame_equal(totals(frame), pd.DataFrame({"k": ["a", "b"], "n": [4.5, 2]}))
"""
    right, wrong = box.judge(code, [{"test": test}, {"test": test.replace("4.5", "4")}]).cases
    assert (right.verdict, wrong.verdict) == ("accepted", "wrong_answer"), right
