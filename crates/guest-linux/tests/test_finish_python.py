"""Wheels on their way into an image."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[1] / "finish_python.py"
PACKAGES = f"usr/local/lib/python3.{sys.version_info.minor}/dist-packages"


def install(root, files):
    wheel = root.parent / "made 1.0"
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    command = [sys.executable, "-B", "-S", SCRIPT, root, wheel]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_a_wheel_is_unpacked_and_compiled_and_none_of_it_runs(tmp_path):
    root, canary = tmp_path / "root", tmp_path / "ran"
    trace = f"import os; os.mkdir({str(canary)!r})\n"
    files = {name: trace for name in ("zipfile.py", "sitecustomize.py", "made.pth", "setup.py")}
    files["made-1.0.data/platlib/made.py"] = "class Tool:\n    main = lambda: print('hello')"
    files["made-1.0.data/scripts/old"] = "#!python\nprint(1)\n"
    files["made-1.0.dist-info/entry_points.txt"] = "[console_scripts]\nNew = made:Tool.main [x]\n"
    assert install(root, files).returncode == 0
    assert not canary.exists()
    assert list((root / PACKAGES / "__pycache__").glob("made.*.pyc"))
    commands = root / "usr/local/bin"
    assert (commands / "old").read_text() == "#!/usr/bin/python3\nprint(1)\n"
    assert {path.stat().st_mode & 0o777 for path in commands.iterdir()} == {0o755}
    run = f"import sys; sys.path.append({str(root / PACKAGES)!r}); exec(open('New').read())"
    assert subprocess.check_output([sys.executable, "-S", "-c", run], cwd=commands) == b"hello\n"


@pytest.mark.parametrize(
    "files",
    [
        {"../../../../../out": ""},
        {"/out": ""},
        {"m.data/data/../bin/python3": ""},
        {"m.data/data/link/out": ""},
        {"m.dist-info/entry_points.txt": "[console_scripts]\n../../../../out = a:b"},
    ],
)
def test_no_file_lands_outside_its_folder(tmp_path, files):
    (tmp_path / "root/usr/local").mkdir(parents=True)
    (tmp_path / "root/usr/local/link").symlink_to(tmp_path)
    refused = install(tmp_path / "root", files)
    assert refused.returncode == 1
    assert refused.stderr.startswith("cannot use the wheel of made 1.0: its ")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["made 1.0", "root"]
