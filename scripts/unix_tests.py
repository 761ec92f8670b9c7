"""Runs the shell-script tests of bash, coreutils, grep or sed, from its source, in the sandbox.

Each test is one command in a fresh sandbox. One that the suite itself skips does not count.
"""

from __future__ import annotations

import argparse
import json
import re
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT / "guest-python"), str(ROOT / "guest-bundles")]

from bundler.sources import source_of  # noqa: E402
from bundler.unix.programs import projects  # noqa: E402

SKIPPED = 77
POLICY = """
version = 1
extends = "unix"
limits = { timeout = "2min", fuel = 10_000_000_000_000, memory = "1GiB" }
workspace = { size = "1GiB", entries = 100_000, depth = 256, open_files = 1024 }
"""
UNPACK = "tar xf suite.tar && rm suite.tar && PATH=/work/helpers:$PATH && "
OF_BASH = """cd tests && export THIS_SH=/usr/bin/bash BUILD_DIR=.. TMPDIR=/tmp &&
BASH_TSTOUT=/tmp/out PATH=.:$PATH bash {test} </dev/null"""
# What Automake would set.
OF_GNU = """ln -s /usr/bin src && ln -s /usr/bin sed && echo >config.h &&
export abs_top_builddir=/work abs_top_srcdir=/work top_srcdir=/work CONFIG_HEADER=/work/config.h \\
  built_programs='{programs}' VERSION={version} PACKAGE_VERSION={version} \\
  host_os=linux-musl host_triplet=wasm32-unknown-linux-musl \\
  LOCALE_FR=none LOCALE_FR_UTF8=fr_FR.UTF-8 LOCALE_JA=none \\
  LC_ALL=C AWK=awk EGREP='grep -E' MAKE=make PERL=false CC=false SHELL=/bin/bash \\
  PCRE_WORKS=1 TMPDIR=/tmp VERBOSE=yes fail=0 && cd {folder} &&
printf '#!/bin/sh\\nexec install "$@"\\n' >/work/helpers/ginstall && chmod +x /work/helpers/* &&
srcdir=. abs_srcdir=$PWD bash ./{test} 9>&2 </dev/null"""


class Suite(NamedTuple):
    parts: tuple[str, ...]
    """What its tests need of the source."""
    folder: str
    """Where they run."""
    listing: str
    """The file that names them."""
    pattern: str
    command: str
    helpers: str = "getlimits get-mb-cur-max"
    """Ours, in place of the programs in C that its own build makes."""


SUITES = {
    "bash": Suite(
        ("tests",),
        "tests",
        "",
        r"(?m)^run-(?!all$|minimal$|gprof$).*",
        OF_BASH,
        "diff recho xcase zecho",
    ),
    "coreutils": Suite(
        ("tests", "init.cfg", "build-aux"), ".", "tests/local.mk", r"tests/\S+/\S+\.sh", OF_GNU
    ),
    "grep": Suite(("tests",), "tests", "tests/Makefile.am", r"(?m)^  ([\w-]+)\s*\\?$", OF_GNU),
    "sed": Suite(
        ("testsuite", "init.cfg"), ".", "testsuite/local.mk", r"testsuite/\S+\.sh", OF_GNU
    ),
}


def tests_of(suite: Suite, source: Path) -> list[str]:
    folder = source / suite.folder
    names = "\n".join(file.name for file in folder.iterdir())
    text = (source / suite.listing).read_text() if suite.listing else names
    found = {name for name in re.findall(suite.pattern, text) if (folder / name).is_file()}
    is_script = {
        name
        for name in found
        if not suite.listing or "init.sh" in (folder / name).read_text("latin-1")
    }
    return sorted(is_script - {"tests/init.sh", "testsuite/init.sh"})


def run(name: str, chosen: list[str], wardian: Path) -> Iterator[dict[str, Any]]:
    suite, project = SUITES[name], next(it for it in projects() if it.pin.name == name)
    source, version = source_of(project.pin), project.pin.version
    programs = " ".join(" ".join(project.programs.values()).split()).replace("install", "ginstall")
    with tempfile.TemporaryDirectory() as scratch:
        policy, archive = Path(scratch, "policy.toml"), Path(scratch, "suite.tar")
        policy.write_text(POLICY)
        with tarfile.open(archive, "w") as tar:
            for part in suite.parts:
                tar.add(source / part, part)
            for helper in suite.helpers.split():
                tar.add(ROOT / "fixtures/unix-suites" / helper, f"helpers/{helper}")
        lines = []
        for test in chosen or tests_of(suite, source):
            command = suite.command.format(
                test=test, folder=suite.folder, version=version, programs=programs
            )
            # Its files would come back as artifacts.
            clean_up = "; status=$?; cd /; chmod -R u+rwX /work; rm -rf /work/*; exit $status"
            lines.append(json.dumps({"id": test, "command": UNPACK + command + clean_up}))
        requests = Path(scratch, "requests.jsonl")
        requests.write_text("\n".join(lines))
        batch: list[Path | str] = [
            wardian,
            "batch",
            requests,
            "--policy",
            policy,
            "--file",
            archive,
        ]
        with subprocess.Popen(batch, stdout=subprocess.PIPE) as process:
            yield from map(json.loads, process.stdout or ())


def verdict(outcome: dict[str, Any]) -> str:
    if outcome["status"] == "exited":
        return "skipped" if outcome["exit_code"] == SKIPPED else "failed"
    return "passed" if outcome["status"] == "ok" else str(outcome["status"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("tests", nargs="*", help="all of them, if none is named")
    parser.add_argument(
        "--logs", type=Path, help="a folder for the output of those that do not pass"
    )
    parser.add_argument("--wardian", type=Path, default=ROOT / "target/release/wardian")
    args = parser.parse_args()
    counts: Counter[str] = Counter()
    for outcome in run(args.suite, args.tests, args.wardian):
        counts[found := verdict(outcome)] += 1
        if found not in ("passed", "skipped"):
            print(found, outcome["id"], flush=True)
        if found != "passed" and args.logs:
            args.logs.mkdir(parents=True, exist_ok=True)
            log = args.logs / f"{found}-{outcome['id'].replace('/', '-')}"
            log.write_text(outcome["stdout"] + outcome["stderr"])
    ran = counts.total() - counts["skipped"]
    print(f"{args.suite}: {counts['passed']} of {ran} pass; {dict(counts)}")
    sys.exit(counts["crashed"] > 0 or not ran)


if __name__ == "__main__":
    main()
