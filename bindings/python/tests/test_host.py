"""The application lives, whatever it does with signal handlers and forks."""

import signal

import pytest
from children import passes, run

CRASHES = """
def crash():
    assert sandbox.run("import os; os.abort()").status == "crashed"
    assert sandbox.run("import faulthandler; faulthandler._sigfpe()").status != "ok"
    assert sandbox.run("while True: pass", fuel=10**6).status == "out_of_fuel"
"""
FORKS = """
def in_child(check):
    if not (child := os.fork()):
        signal.alarm(120)
        check()
        sys.stdout.flush()
        os._exit(0)
    return child

def succeeds(child):
    assert os.waitpid(child, 0)[1] == 0
"""


@pytest.mark.parametrize(
    "steps",
    [
        "sandbox = wardian.Sandbox(); faulthandler.enable()",
        "faulthandler.enable(); sandbox = wardian.Sandbox(); faulthandler.disable()",
        "sandbox = wardian.Sandbox(); faulthandler.enable(); crash(); faulthandler.disable()",
        "sandbox = wardian.Sandbox(); signal.signal(signal.SIGILL, signal.SIG_DFL)",
        "sandbox = wardian.Sandbox(); signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGILL])",
    ],
)
def test_a_guests_crash_is_its_own(steps):
    assert passes(CRASHES, f"{steps}; crash(); crash()").stderr == ""


def test_faulthandler_still_reports_the_applications_own_fault():
    steps = "sandbox = wardian.Sandbox(); faulthandler.enable(); crash()\n"
    finished = run(CRASHES, steps, "import ctypes; ctypes.string_at(0)")
    assert finished.returncode == -signal.SIGSEGV
    assert finished.stderr.count("Fatal Python error") == 1, finished.stderr


def test_a_child_that_is_forked_from_a_busy_process_works(tmp_path):
    passes(
        FORKS,
        f"""
        sandbox = wardian.Sandbox(functions={{"one": lambda: 1}}, audit={str(tmp_path / "log")!r},
                                  concurrency=2)
        session, stop = sandbox.session(), threading.Event()
        session.run("n = 41")
        work = "open('f', 'w').write('x'); import time; time.sleep(0.001); sum(range(9999)) + one()"

        def keep_busy(runner):
            while not stop.is_set():
                assert runner.run(work).ok

        def check():
            assert sandbox.eval(work) and session.eval("n + one()") == 42

        for runner in [sandbox, session] * 2:
            threading.Thread(target=keep_busy, args=[runner]).start()
        try:
            for _ in range(60):
                succeeds(in_child(check))
        finally:
            stop.set()
        """,
    )


def test_an_inherited_session_keeps_its_files_and_draws_its_own_numbers():
    printed = passes(
        FORKS,
        """
        session, (wait, go) = wardian.Sandbox().session(), os.pipe()
        session.run("import random; random.random(); open('f', 'w').write('kept')")

        def check():
            os.read(wait, 1)
            os.write(1, session.eval("f'{open(\\"f\\").read()} {random.random()}\\\\n'").encode())

        children = [in_child(check) for _ in range(3)]
        session.close()
        del session
        os.write(go, b"...")
        for child in children:
            succeeds(child)
        """,
    ).stdout.splitlines()
    assert len(set(printed)) == 3 and all(line.startswith("kept 0.") for line in printed)


def test_a_cache_that_cannot_be_written_is_a_warning_in_the_log(tmp_path):
    tmp_path.chmod(0o777)
    finished = passes(f"""
        import logging
        logging.basicConfig()
        os.environ["WARDIAN_CACHE_DIR"] = {str(tmp_path)!r}
        assert wardian.Sandbox().eval("6 * 7") == 42
        """)
    assert finished.stderr.startswith("WARNING:wardian:cannot write to the cache")
