"""Runs the microVM's tests on KVM, on a machine that has none. It needs Debian 12.

QEMU's emulated AMD processor offers virtualization, so a Linux that runs on it has a working KVM.
While it works, its clock counts instructions. Time limits hold there, and say nothing about speed.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# In the machine, a link would lead out of the mounted root.
WORK = (ROOT / "target/kvm").resolve()
SHARED, TOOLS = WORK / "shared", WORK / "tools"
MODULES = """
    virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci netfs fscache 9pnet
    9pnet_virtio 9p irqbypass kvm ccp kvm-amd
"""
KVM_GROUP = 104
# Now and then the emulator gives a nested kernel an interrupt that it has masked. That kernel then
# spins on its own lock, and the machine's clock almost stops, so that no time limit ends the test.
SECONDS_OF_A_STALL = 240
ATTEMPTS = 3
MACHINE = """
    -accel tcg -icount shift=0 -cpu EPYC,+svm,+npt,check=off -m 6144 -smp 1 -nodefaults
    -display none -nic none -no-reboot -device virtio-9p-pci,fsdev=host,mount_tag=host
    -fsdev local,id=host,path=/,security_model=none,readonly=on,multidevs=remap
"""
INIT = """#!/busybox sh
/busybox mkdir /bin /host
/busybox --install -s /bin
for module in {modules}; do insmod /$module.ko; done
mount -t 9p -o trans=virtio,ro,cache=loose,msize=512000 host /host
mount -o bind /host{shared} /host/mnt
mount -t devtmpfs dev /host/dev
mount -t proc proc /host/proc
mount -t sysfs sys /host/sys
mount -t tmpfs tmp /host/tmp
ln -s /proc/self/fd /host/dev/fd
chown 0:{user.group_of_device} /host/dev/kvm
chmod {user.mode_of_device} /host/dev/kvm
cat > /host/tmp/run <<'END'
export HOME=/tmp/home PATH=/mnt:/usr/bin:/bin WARDIAN_CACHE_DIR=/mnt/cache
export WARDIAN_TEST_MONITOR={monitor}
# This machine's KVM has no AVX to offer.
{user.prefix} /mnt/tests --test-threads 1 --color never --skip the_emulated_cpu {filters}
echo "the tests ended with $?"
/mnt/busybox reboot -f
END
# A process in a chroot could not have a user namespace.
exec switch_root /host /bin/sh /tmp/run
"""


@dataclass(frozen=True)
class User:
    prefix: str
    group_of_device: int
    mode_of_device: str


USERS = {
    "root": User("", 0, "600"),
    "member": User(f"setpriv --reuid 1000 --regid 1000 --groups {KVM_GROUP}", KVM_GROUP, "660"),
    # As in a container that is given the device.
    "container": User("setpriv --bounding-set -sys_admin", KVM_GROUP, "660"),
}


def output_of(*command: str | Path, folder: Path = ROOT) -> str:
    return subprocess.check_output(command, cwd=folder, text=True)


def build_tests() -> None:
    cargo = "cargo", "test", "--release", "--workspace", "--locked", "--no-run"
    built = map(json.loads, output_of(*cargo, "--message-format=json").splitlines())
    tests = next(it for it in built if it.get("executable") and it["target"]["name"] == "sandbox")
    shutil.copy(tests["executable"], SHARED / "tests")
    prepare = [f"{ROOT}/target/release/wardian", "prepare", "--vm", "--shared", "--policy=shell"]
    subprocess.run(prepare, env=os.environ | {"WARDIAN_CACHE_DIR": f"{SHARED}/cache"}, check=True)


def fetch_tools() -> None:
    """The cloud kernel lacks 9p."""
    needs = output_of("apt-cache", "depends", "linux-image-amd64")
    kernel = re.findall(r"Depends: (linux-image-\S+)", needs)[0]
    output_of("apt-get", "download", kernel, "busybox-static", folder=WORK)
    for package in WORK.glob("*.deb"):
        output_of("dpkg-deb", "--extract", package, TOOLS)
        package.unlink()
    shutil.copy(TOOLS / "bin/busybox", SHARED)


def make_initramfs(name: str, init: str) -> Path:
    folder = WORK / name
    folder.mkdir(exist_ok=True)
    (folder / "init").write_text(init)
    (folder / "init").chmod(0o755)
    shutil.copy(SHARED / "busybox", folder)
    for module in MODULES.split():
        shutil.copy(next(TOOLS.rglob(f"{module}.ko")), folder)
    archive = WORK / f"{name}.cpio"
    pack = f"ls | ./busybox cpio -o -H newc > {shlex.quote(str(archive))}"
    subprocess.run(pack, shell=True, cwd=folder, check=True, stderr=subprocess.DEVNULL)
    return archive


def runs_to_its_end(command: list[str], folder: Path | None, log: Path) -> bool:
    """Ends a machine that has stalled."""
    log.write_bytes(b"")
    with subprocess.Popen(command, cwd=folder) as machine:
        while machine.poll() is None:
            if time.time() - log.stat().st_mtime > SECONDS_OF_A_STALL:
                machine.kill()
                return False
            time.sleep(1)
    if machine.returncode:
        raise subprocess.CalledProcessError(machine.returncode, command)
    return True


def passes(monitor: str, user: str, filters: list[str]) -> bool:
    init = INIT.format(
        modules=" ".join(MODULES.split()),
        shared=shlex.quote(str(SHARED)),
        user=USERS[user],
        monitor=monitor,
        filters=shlex.join(filters),
    )
    log = WORK / f"{monitor}-{user}.log"
    qemu = next(SHARED.glob("cache/*.qemu"), None)
    program = ["qemu-system-x86_64"]
    if qemu and not shutil.which(program[0]):
        program = ["lib/x86_64-linux-gnu/ld-linux-x86-64.so.2", "--library-path"]
        program += ["lib/x86_64-linux-gnu:usr/lib/x86_64-linux-gnu", "usr/bin/qemu-system-x86_64"]
        program += ["-L", "usr/share/qemu", "-L", "usr/share/seabios"]
        os.environ["QEMU_MODULE_DIR"] = str(qemu / "usr/lib/x86_64-linux-gnu/qemu")
    boot = ["-kernel", next(TOOLS.glob("boot/vmlinuz-*")), "-serial", f"file:{log}"]
    boot += ["-initrd", make_initramfs(log.stem, init)]
    boot += ["-append", "console=ttyS0 quiet panic=-1 mitigations=off"]
    for _ in range(ATTEMPTS):
        has_ended = runs_to_its_end([*program, *MACHINE.split(), *map(str, boot)], qemu, log)
        said = log.read_text(errors="replace")
        if has_ended or "FAILED" in said:
            break
        print(f"{monitor} as {user}: STALLED after {said[-100:]!r}", flush=True)

    result = re.search(r"test result: .*?failed", said)
    print(f"{monitor} as {user}: {result[0] if result else 'no result'}; see {log}", flush=True)
    return "the tests ended with 0" in said and "ok. 0 passed" not in said


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filters", nargs="*", default=["microvm::", "shell_sessions::"])
    parser.add_argument("--firecracker", type=Path, help="test this program, in place of QEMU")
    parser.add_argument("--user", choices=USERS, action="append", help="by default, each of them")
    args = parser.parse_args()

    SHARED.mkdir(parents=True, exist_ok=True)
    build_tests()
    if not (SHARED / "busybox").exists():
        fetch_tools()
    if args.firecracker:
        shutil.copy(args.firecracker, SHARED / "firecracker")
    monitor = "firecracker" if args.firecracker else "qemu"
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(
            pool.map(lambda user: passes(monitor, user, args.filters), args.user or USERS)
        )
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
