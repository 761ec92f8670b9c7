"""A cache that was filled when a container's image was built."""

import os
import shutil
import stat
from pathlib import Path

import product
import pytest

NO_HOME = "export HOME=/nonexistent; unset XDG_CACHE_HOME"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    cache = tmp_path_factory.mktemp("image") / "cache"
    filled = product.run("prepare", "--shared", before=f"export WARDIAN_CACHE_DIR={cache}")
    assert filled.returncode == 0, filled.stderr
    return cache


def starts_without_compiling(before):
    before = f"{before}\n{NO_HOME}; export WARDIAN_CACHE_DIR=$PWD/cache"
    doctor = product.run("doctor", before=before)
    return "runs on WebAssembly" in doctor.stdout and "Compiling" not in doctor.stderr


def test_every_user_can_read_it_and_only_its_owner_can_write(shared):
    modes = {stat.S_IMODE(path.stat().st_mode) for path in shared.glob("wardian-*")}
    assert (stat.S_IMODE(shared.stat().st_mode), modes) == (0o755, {0o644})


@pytest.mark.parametrize("options", ["noexec", "ro", "ro,noexec"])
def test_it_is_used_on_a_mount_that_is(shared, options):
    mount = f"mkdir cache; mount --bind {shared} cache; mount -o remount,bind,{options} cache"
    assert starts_without_compiling(mount)


def test_it_is_used_on_another_cpu(shared):
    shutil.copytree(shared, "cache")
    # The entry for this CPU has a name that another would not look for.
    own, _portable = sorted(Path("cache").glob("*.cwasm"), key=os.path.getmtime)
    own.unlink()
    assert starts_without_compiling("")
