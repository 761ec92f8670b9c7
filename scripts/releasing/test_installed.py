"""The packages in `dist/`, used by another user who has no compiler, and nothing in their home."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import pytest

DIST = Path(__file__).parents[2] / "dist"
NOBODY = 65534
GUESTS = "analysis", "science", "unix"

IN_PYTHON = """
import wardian
sandbox = wardian.Sandbox(functions={"add": lambda a, b: a + b})
with sandbox.session() as session:
    session.run("import json; open('n', 'w').write(json.dumps(add(20, 1)))")
    print(session.eval("int(open('n').read()) * 2"))
"""
IN_NODE = """
import { Sandbox } from "wardian";
const session = await new Sandbox({ functions: { add: async (a, b) => a + b } }).session();
await session.run("import json; open('n', 'w').write(json.dumps(add(20, 1)))");
console.log(await session.eval("int(open('n').read()) * 2"));
"""
JOBS = {
    "wheel": ["python3", "-c", IN_PYTHON],
    "the wheel's command": ["python3", "-m", "wardian", "eval", "6 * 7"],
    "the shell": ["python3", "-m", "wardian", "shell", "--policy=unix", "-c", "echo 6*7 | bc"],
    "archive": ["wardian", "eval", "6 * 7"],
    "npm": ["node", "--input-type=module", "--eval", IN_NODE],
}


def released(pattern):
    names = [line.split()[1] for line in (DIST / "SHA256SUMS").read_text().splitlines()]
    return [DIST / name for name in names if Path(name).match(pattern)]


def is_released(guest):
    return bool(released(f"wardian_{guest}-*.whl"))


def needs(guest):
    return pytest.mark.skipif(not is_released(guest), reason=f"the release has no guest `{guest}`")


@pytest.fixture(scope="module")
def place():
    assert os.geteuid() == 0, "only root can become another user"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        [archive], [package] = released("*-x86_64-linux.tar.gz"), released("wardian-[0-9]*.tgz")
        guests = [f"wardian-{name}" for name in GUESTS if is_released(name)]
        pip = [sys.executable, "-m", "pip", "-q", "install", "--no-index", "--find-links", DIST]
        for_node = [file for file in released("wardian-[a-z]*.tgz") if "arm64" not in file.name]
        (folder / "package.json").write_text("{}")
        for command in (
            [*pip, "-t", "site", "wardian", *guests],
            ["npm", "install", "--offline", "--silent", package, *for_node],
            ["tar", "xf", archive],
        ):
            subprocess.run(command, cwd=folder, check=True)
        (folder / "bin").mkdir()
        (folder / "bin/wardian").symlink_to(next(folder.glob("wardian-*/wardian")))
        (folder / "bin/python3").symlink_to("/usr/bin/python3")
        # It may be in root's home.
        shutil.copy(shutil.which("node"), folder / "bin")
        yield folder


@pytest.fixture
def home(place):
    folder = Path(tempfile.mkdtemp(dir=place))
    os.chown(folder, NOBODY, NOBODY)
    return folder


def as_nobody(place, home, *command, **variables):
    variables |= {"HOME": str(home), "PATH": str(place / "bin"), "PYTHONPATH": str(place / "site")}
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    ended = subprocess.run(
        command, cwd=place, env=variables, capture_output=True, text=True, **user
    )
    assert ended.returncode == 0, ended.stderr
    return ended


def test_the_checksums_are_those_of_the_files():
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=DIST, check=True)


@pytest.mark.parametrize("mode", [0o700, 0o500], ids=["empty", "read-only"])
@pytest.mark.parametrize("job", JOBS)
def test_the_first_use_compiles_nothing(place, home, job, mode):
    home.chmod(mode)
    started = time.monotonic()
    ended = as_nobody(place, home, *JOBS[job])
    print(f"\n{job}, home {mode:o}: {time.monotonic() - started:.2f} s")
    # Compiling would fill the cache, or warn that it cannot.
    assert (ended.stdout, ended.stderr, list(home.rglob("*.cwasm"))) == ("42\n", "", [])


def test_prepare_tunes_it_and_fuel_stays_the_same(place, home):
    def fuel():
        printed = as_nobody(place, home, "wardian", "eval", "--json", "sorted('wardian')").stdout
        return json.loads(printed)["usage"]["fuel"]

    def is_for_any_cpu():
        return "for any CPU" in as_nobody(place, home, "python3", "-m", "wardian", "doctor").stdout

    before = fuel()
    assert is_for_any_cpu()
    assert "Compiling Python" in as_nobody(place, home, "wardian", "prepare").stderr
    assert not is_for_any_cpu() and fuel() == before


def test_the_microvm_is_in_the_build(place, home):
    assert "not in this build" not in as_nobody(place, home, "wardian", "doctor").stdout


def test_each_package_has_the_licences(place):
    patterns = "wardian-*", "site/wardian-*.dist-info", "node_modules/wardian"
    for package in (next(place.glob(pattern)) for pattern in patterns):
        assert list(package.rglob("NOTICE")) and list(package.rglob("LICENSE"))
        assert "Python Software Foundation" in (package / "licenses/guest.txt").read_text()
        assert "wasmtime 48" in (package / "licenses/crates.txt").read_text()


def test_every_wheel_fits_on_pypi():
    assert max(wheel.stat().st_size for wheel in released("*.whl")) <= 100 * 2**20


@pytest.mark.parametrize("mode", [0o700, 0o500], ids=["empty", "read-only"])
@pytest.mark.parametrize("guest", [pytest.param(name, marks=needs(name)) for name in GUESTS[:2]])
def test_a_guest_starts_without_compiling(place, home, guest, mode):
    home.chmod(mode)
    total = "import pandas; pandas.Series([40, 2]).sum()"
    code = f"import wardian; print(wardian.Sandbox({guest!r}).eval({total!r}))"
    for use in ("first", "second"):
        started = time.monotonic()
        ended = as_nobody(place, home, "python3", "-c", code)
        print(f"\n{guest}, home {mode:o}, {use} use: {time.monotonic() - started:.2f} s")
        assert (ended.stdout, ended.stderr, list(home.rglob("*.cwasm"))) == ("42\n", "", [])


@needs("analysis")
def test_one_call_turns_a_workbook_into_a_report_a_deck_and_a_pdf(place, home):
    script = shutil.copy(DIST.parent / "fixtures/analysis/workbook_to_report_deck_and_pdf.py", home)
    run = "python3", "-m", "wardian", "run", "--policy=analysis", "--out", home / "out"
    assert "さっぽろ" in as_nobody(place, home, *run, script).stdout
    assert {"deck.pptx", "report.docx", "report.pdf"} < set(os.listdir(home / "out"))


@needs("analysis")
def test_a_pipeline_runs_through_pandas_with_no_qemu(place, home):
    total = "import pandas, sys; print(pandas.read_csv(sys.stdin).n.sum())"
    command = f"(echo n; seq 8; echo 6) | python3 -c '{total}' | tr -d ' '"
    code = f"import wardian; print(wardian.Sandbox('workbench').shell({command!r}).stdout, end='')"
    ended = as_nobody(place, home, "python3", "-c", code)
    assert (ended.stdout, ended.stderr, list(home.rglob("*.cwasm"))) == ("42\n", "", [])


def test_only_the_unix_wheel_has_gpl_code_and_it_says_where_the_sources_are(place):
    [licences] = place.glob("site/wardian_unix-*.dist-info/licenses")
    assert "GNU GENERAL PUBLIC LICENSE" in (licences / "bash-COPYING").read_text()
    assert "wardian-unix-sources" in (licences / "SOURCES").read_text()
    with tarfile.open(*released("wardian-unix-sources-*.tar")) as sources:
        assert any("/bash_" in name for name in sources.getnames())
    assert not list(place.glob("site/wardian/**/*.guest"))


@needs("analysis")
def test_node_gets_the_data_stacks_tables_and_arrays(place, home):
    code = "import numpy, pandas; pandas.DataFrame({'a': [1, 2], 'b': ['x', None]}), numpy.eye(2)"
    source = f"""
        import {{ Sandbox }} from "wardian";
        const sandbox = new Sandbox({{ policy: "analysis" }});
        console.log(JSON.stringify(await sandbox.eval({json.dumps(code)})));"""
    command = "node", "--input-type=module", "--eval", source
    started = time.monotonic()
    ended = as_nobody(place, home, *command)
    print(f"\nanalysis from Node: {time.monotonic() - started:.2f} s")
    assert json.loads(ended.stdout) == [{"a": [1, 2], "b": ["x", None]}, [[1, 0], [0, 1]]]
    assert not list(home.rglob("*.cwasm"))
