"""Edited copies of sources, which outlast a build so that an interrupted one resumes."""

from __future__ import annotations

import json
import shutil
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from recipe import cache
from recipe.edits import Edit
from recipe.pins import Pin
from recipe.unpack import unpacked


def say(progress: str) -> None:
    print(progress, file=sys.stderr, flush=True)


def work_folder(name: str) -> Path:
    folder = cache.root() / "work" / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def edited(pin: Pin, edits: Iterable[Edit], written: Mapping[str, str] | None = None) -> Path:
    """Touches only the files whose text has changed since the last time."""
    original, work = unpacked(pin), work_folder(f"{pin.name}-{pin.version}")
    copy, record = work / "source", work / "edited.json"
    if not record.exists():
        shutil.copytree(original, copy, dirs_exist_ok=True)
        record.write_text("[]")
    texts = dict(written or {})
    for name in [*json.loads(record.read_text()), *(edit.file for edit in edits)]:
        if name not in texts and (original / name).exists():
            texts[name] = (original / name).read_text(encoding="utf-8")
    for edit in edits:
        texts[edit.file] = edit.applied_to(texts[edit.file])
    record.write_text(json.dumps(sorted(texts)))
    for name, text in texts.items():
        if not (copy / name).exists() or (copy / name).read_text(encoding="utf-8") != text:
            (copy / name).write_text(text, encoding="utf-8")
    return copy


def by_content(name: str, files: Mapping[str, Path]) -> Path:
    """A stage with these files, which keeps its name for as long as they are the same."""

    def copy(out: Path) -> None:
        for relative, file in files.items():
            (out / relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, out / relative)

    return cache.stage(name, copy, *(n.encode() + files[n].read_bytes() for n in sorted(files)))


def below(folder: Path, *patterns: str) -> dict[str, Path]:
    found = (file for pattern in patterns for file in folder.glob(pattern) if file.is_file())
    return {str(file.relative_to(folder)): file for file in found}
