"""Limits, sessions, entropy and approved packages, as on the default guest."""

import subprocess
import sys

import pytest

import wardian

START = "import numpy as np, pandas as pd\n"


@pytest.mark.parametrize(
    ("code", "limits", "status"),
    [
        ("np.ones(10**8)", {"memory": 400 << 20}, "out_of_memory"),
        ("np.zeros(2**32 + 8, 'u1')", {}, "out_of_memory"),
        (
            "t = pd.DataFrame({'a': range(10**5)}); t.merge(t, how='cross')",
            {},
            "out_of_memory",
        ),
        ("np.broadcast_to(1.0, (10**6, 10**6)).sum()", {"fuel": 10**8}, "out_of_fuel"),
        ("np.broadcast_to(1.0, (10**6, 10**6)).sum()", {"timeout": 0.2}, "timeout"),
        (
            "import kiwisolver as k\ns = k.Solver(); c = k.Variable() == 1\n"
            "while True:\n  try: s.removeConstraint(c)\n  except k.UnknownConstraint: pass",
            {"fuel": 10**9},
            "out_of_fuel",
        ),
    ],
)
def test_every_limit_holds(box, code, limits, status):
    assert box.run(START + code, **limits).status == status
    assert box.eval(START + "np.arange(4).sum()") == 6


DRAWS = [
    "np.random.random()",
    "np.random.default_rng().random()",
    "pd.Series(range(10**6)).sample(3).sum()",
]


@pytest.mark.parametrize("draw", DRAWS)
def test_unseeded_streams_differ_between_runs_unless_the_request_has_a_seed(box, draw):
    assert len({box.eval(START + draw) for _ in range(3)}) == 3
    assert len({box.run(START + draw, seed=7).result for _ in range(3)}) == 1


@pytest.mark.parametrize(
    ("before", "streams"),
    [
        ("draw = np.random.random; draw()", 3),
        ("np.random.seed(); draw = np.random.randn; draw()", 3),
        ("draw = np.random.default_rng().random", 3),
        ("draw = np.random.RandomState().rand", 3),
        ("np.random.seed(1); draw = np.random.random", 1),
        ("np.random.set_state(np.random.get_state()); draw = np.random.random", 1),
        ("draw = np.random.default_rng(2**100).random", 1),
    ],
)
def test_forks_share_only_the_streams_that_were_seeded(box, before, streams):
    session = box.session()
    assert session.run(START + before).ok
    assert len({one.eval("draw()") for one in (session.fork(), session.fork(), session)}) == streams


def test_a_session_keeps_a_frame_and_rolls_it_back_and_no_run_sees_anothers_settings(box):
    session = box.session()
    assert session.run(START + "df = pd.DataFrame({'a': [1, 2]}); np.seterr(all='raise')").ok
    assert session.run("df.a *= 10\nwhile True: pass", fuel=10**9).rolled_back
    assert session.eval("df.a.sum(), np.geterr()['divide']") == (3, "raise")
    assert box.eval(START + "np.geterr()['divide']") == "warn"


def test_an_approved_package_uses_the_guests_own_numpy(tmp_path, guest):
    policy = tmp_path / "policy.toml"
    policy.write_text(f"version = 1\nextends = '{guest}'\n")
    command = [sys.executable, "-m", "wardian", "policy", "add", policy, "numpy-financial==1.0.0"]
    subprocess.run(command, check=True)
    assert policy.read_text().count("sha256") == 1
    code = "import numpy_financial; round(numpy_financial.npv(0.1, [-100, 110, 121]))"
    assert wardian.Sandbox(policy).eval(code) == 100
