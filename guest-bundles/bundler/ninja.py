"""Compiles sources through ninja, so that a build resumes, and repeats only what has changed."""

from __future__ import annotations

import itertools
import os
import shlex
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from recipe.commands import JOBS, BuildError

from . import tools
from .cross import Cross
from .parts import Sources
from .workspace import say

_SECONDS_BETWEEN_REPORTS = 20
_SHOWN_LINES = 60

_RULES = """\
rule compile
  command = $compiler -O2 -DNDEBUG $flags -MD -MF $out.d -c $in -o $out
  depfile = $out.d
  deps = gcc
rule translate
  command = $cython $flags -M $in -o $out
  depfile = $out.dep
  deps = gcc
"""


class Plan:
    """The steps for one source folder. What they make is kept beside it."""

    def __init__(self, cross: Cross, source: Path, flags: Sequence[str]) -> None:
        self._cross, self._source, self._flags = cross, source, list(flags)
        self._build = source.with_name("objects")
        self._steps: list[str] = []
        # They come with headers, which any other file may include.
        self._translated: list[str] = []
        self._precompiled: dict[tuple[str, ...], str] = {}

    def precompile(self, header: str, flags: Sequence[str]) -> None:
        """The C++ that is added later with just these flags starts with it."""
        output, flags = self._build / "common.pch", (*self._flags, *flags)
        as_header = (*flags, "-fpch-instantiate-templates", "-xc++-header")
        self._compile(self._source / header, output, "c++", as_header)
        self._precompiled[flags] = str(output)

    def add(self, name: str, sources: Sources, cython: Sequence[str] = ()) -> list[Path]:
        """Gives the objects that `run` will make."""
        found = {file for pattern in sources.patterns for file in self._source.glob(pattern)}
        objects = []
        for file in sorted(file for file in found if not any(map(file.match, sources.without))):
            # An archive knows its members by name, and one file may be compiled twice.
            output = self._build / f"{'-'.join(file.relative_to(self._source).parts)}.{name}.o"
            code = self._translate(file, cython) if file.suffix in (".py", ".pyx") else file
            flags = (*self._flags, *sources.flags)
            self._compile(code, output, "cc" if code.suffix == ".c" else "c++", flags)
            objects.append(output)
        return objects

    def _translate(self, file: Path, options: Sequence[str]) -> Path:
        output = file.with_suffix(".cpp" if "--cplus" in options else ".c")
        self._translated.append(str(output))
        self._steps.append(f"build {output}: translate {file}\n  flags = {shlex.join(options)}\n")
        return output

    def _compile(self, file: Path, output: Path, compiler: str, flags: tuple[str, ...]) -> None:
        if header := self._precompiled.get(flags, ""):
            flags += ("-include-pch", header)
        self._steps.append(
            f"build {output}: compile {file} | {header} || translated\n"
            f"  compiler = {self._cross.folder / compiler}\n"
            f"  flags = {shlex.join(flags)}\n"
        )

    def run(self, importable: Sequence[Path] = ()) -> None:
        self._build.mkdir(exist_ok=True)
        start = f"builddir = {self._build}\ncython = {tools.build() / 'cython'}\n{_RULES}"
        translated = f"build translated: phony {' '.join(self._translated)}\n"
        (file := self._build / "build.ninja").write_text("".join([start, *self._steps, translated]))
        env = {**self._cross.env, "PYTHONPATH": os.pathsep.join(map(str, importable))}
        run(file, self._source, env)


def run(file: Path, cwd: Path, env: Mapping[str, str]) -> None:
    command = [str(tools.build() / "ninja"), "-C", str(cwd), "-f", str(file), f"-j{JOBS}"]
    lines: list[str] = []
    reported = 0.0
    whole_env = {**os.environ, **env}
    with subprocess.Popen(command, env=whole_env, stdout=subprocess.PIPE, text=True) as job:
        for line in job.stdout or ():
            lines.append(line)
            if line.startswith("[") and time.monotonic() > reported + _SECONDS_BETWEEN_REPORTS:
                reported = time.monotonic()
                say(f"compiling {cwd.parent.name} {line.split()[0]}")
    file.with_name("output.log").write_text("".join(lines))
    if job.returncode:
        start = next((at for at, line in enumerate(lines) if line.startswith("FAILED")), 0)
        failed = itertools.takewhile(lambda line: not line.startswith("["), lines[start:])
        raise BuildError("".join(itertools.islice(failed, _SHOWN_LINES)) or "ninja failed")
