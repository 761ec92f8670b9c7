"""The options of the program `python3`."""

import sys
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NoReturn

_USAGE = "usage: python3 [option] ... [-c cmd | -m mod | file | -] [arg] ..."
_WITHOUT_VALUE = "bBdEhIOPqRsSuvV"
_WITH_VALUE = "cmWX"
_LONG = {"--version": "-V", "--help": "-h"}


class Kind(Enum):
    COMMAND = auto()
    MODULE = auto()
    FILE = auto()
    STANDARD_INPUT = auto()


@dataclass
class CommandLine:
    kind: Kind = Kind.STANDARD_INPUT
    target: str = ""
    """The code, the module's name or the path."""
    argv: list[str] = field(default_factory=lambda: [""])
    letters: str = ""
    warning_filters: list[str] = field(default_factory=list)
    extras: list[str] = field(default_factory=list)


def _refuse(why: str) -> NoReturn:
    print(f"{why}\n{_USAGE}\nTry `python -h' for more information.", file=sys.stderr)
    raise SystemExit(2)


def parse(words: list[str]) -> CommandLine:
    line, rest = CommandLine(), words[1:]
    while rest and rest[0].startswith("-") and rest[0] != "-":
        word = rest.pop(0)
        if word == "--":
            break
        word = _LONG.get(word, word)
        if word.startswith("--"):
            _refuse(f"unknown option {word}")
        if _take_options(word[1:], rest, line):
            return line
    if rest:
        line.argv = rest
        if rest[0] != "-":
            line.kind, line.target = Kind.FILE, rest[0]
    return line


def _take_options(letters: str, rest: list[str], line: CommandLine) -> bool:
    """Says whether they have named the program."""
    for index, letter in enumerate(letters):
        if letter in _WITHOUT_VALUE:
            line.letters += letter
            continue
        if letter not in _WITH_VALUE:
            _refuse(f"Unknown option: -{letter}")
        value = letters[index + 1 :]
        if not value:
            value = rest.pop(0) if rest else _refuse(f"Argument expected for the -{letter} option")
        if letter in "WX":
            (line.warning_filters if letter == "W" else line.extras).append(value)
            return False
        line.kind = Kind.COMMAND if letter == "c" else Kind.MODULE
        line.target, line.argv = value, [f"-{letter}", *rest]
        return True
    return False


def information(line: CommandLine) -> str | None:
    """What is printed in place of running anything."""
    if "h" in line.letters:
        return f"{_USAGE}\nOptions: {' '.join(f'-{one}' for one in _WITHOUT_VALUE + _WITH_VALUE)}"
    if "V" in line.letters:
        return f"Python {sys.version if line.letters.count('V') > 1 else sys.version.split()[0]}"
    return None
