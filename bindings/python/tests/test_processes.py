"""Threads, signals, other processes and Ray."""

import json
import multiprocessing
import pickle
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import wardian

EXAMPLES = Path(__file__).parent.parent / "examples"


def test_python_goes_on_while_a_guest_runs():
    seen, started = [], threading.Event()
    sandbox = wardian.Sandbox(functions={"seen": lambda: started.set() or len(seen)})
    guest = threading.Thread(
        target=lambda: seen.append(sandbox.eval("while not seen(): sum(range(99999))\n'done'"))
    )
    guest.start()
    started.wait()
    seen.append("host")
    guest.join()
    assert seen == ["host", "done"]


@pytest.mark.parametrize("code", ["while True: pass", "import time; time.sleep(999)"])
def test_ctrl_c_stops_the_guest_and_rolls_back(code):
    script = f"""
import signal, wardian
# A suite that a shell starts in the background inherits an ignored SIGINT.
signal.signal(signal.SIGINT, signal.default_int_handler)
session = wardian.Sandbox(timeout="1h", fuel=10**18).session()
session.run("n = 1")
try:
    session.run("n = 2; print()\\n{code}", on_output=lambda *_: print(flush=True))
except KeyboardInterrupt:
    print(session.eval("n"))
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, text=True
    ) as child:
        child.stdout.readline()
        child.send_signal(signal.SIGINT)
        assert child.communicate(timeout=60)[0] == "1\n"


def work(sandbox, n):
    code = "import json, os, time; old = json.__doc__; json.__doc__ = None; time.sleep(0.001)\n"
    code += "open('f', 'w').write('x'); magnitude(-n), old is None, os.urandom(8)"
    with sandbox.session() as session:
        assert session.eval("n", n=n) == n
    return sandbox.eval(code, n=n)


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_get_fresh_instances(method):
    sandbox = wardian.Sandbox(functions={"magnitude": abs})
    work(sandbox, 0)
    with multiprocessing.get_context(method).Pool(2) as pool:
        results = pool.starmap_async(work, [(sandbox, n) for n in range(20)]).get(120)
    assert [result[:2] for result in results] == [(n, False) for n in range(20)]
    assert len({result[2] for result in results}) == 20


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_a_forked_child_leaves_its_parents_session_alone(sandbox):
    def vandalize():
        assert session.eval("f = open('f', 'a+'); f.write('!'); f.seek(0); f.read()") == "kept!"
        session.close()

    with sandbox.session() as session:
        session.run("", files={"f": "kept"})
        child = multiprocessing.get_context("fork").Process(target=vandalize)
        child.start()
        child.join(120)
        assert (child.exitcode, session.eval("open('f').read()")) == (0, "kept")


def test_a_sandbox_pickles_as_its_configuration(tmp_path):
    policy = tmp_path / "policy.toml"
    policy.write_text("version = 1\nextends = 'pure'")
    sandbox = wardian.Sandbox(policy, timeout=0.05)
    policy.unlink()
    copy, formula = pickle.loads(pickle.dumps((sandbox, sandbox.compile("x + 1"))))
    assert formula(x=1) == 2
    assert copy.run("import os").status == "rejected"
    with pytest.raises(wardian.SandboxError) as raised:
        copy.eval("while True: pass")
    assert "50ms" in pickle.loads(pickle.dumps(raised.value)).outcome.error.message


def run_example(name, *args):
    finished = subprocess.run(
        [sys.executable, EXAMPLES / name, *args], capture_output=True, text=True, check=False
    )
    assert finished.returncode == 0, finished.stderr
    return finished.stdout.splitlines()


def test_the_credentials_example():
    first, second = run_example("credentials.py")
    assert first.startswith("1 refunded")
    assert second == "2 refund() changes state, and this call was not approved"


def test_the_ray_example(tmp_path):
    always_equal = "class Yes:\n    def __eq__(self, other): return True\nf = Yes"
    wrong = ["def f(): return 2", always_equal, "exit(0)", "while True: pass"]
    cases = [{"call": "f", "result": 1}]
    lines = [json.dumps({"code": code, "cases": cases}) for code in ["f = lambda: 1"] * 100 + wrong]
    (tmp_path / "tasks").write_text("\ufeff" + "\r\n\r\n".join([*lines, "nonsense"]))
    printed = run_example("grade_with_ray.py", tmp_path / "tasks", "--timeout", "1s")
    verdicts = [json.loads(line)["verdict"] for line in printed if line.startswith("{")]
    failures = ["wrong_answer", "wrong_answer", "exited", "timeout", "rejected"]
    assert verdicts == ["accepted"] * 100 + failures
