"""The text tools of util-linux."""

from __future__ import annotations

from ..parts import Project, debian

_NAMES = ("cal", "column", "getopt", "hexdump", "rev", "uuidgen")
_WITHOUT = "python systemd udev tinfo ncursesw readline cap-ng libz libmagic econf user btrfs"

PROJECT = Project(
    debian(
        "util-linux",
        "2.41.5",
        "f586e35d320ff537aab3ffeca37e9ecd482ccbe013590db4429a414d8aa6a728",
    ),
    known_as=", ".join(_NAMES),
    programs={name: name for name in _NAMES},
    licences=("README.licensing", "Documentation/licenses/*"),
    configure=(*(f"--without-{part}" for part in _WITHOUT.split()), "--disable-liblastlog2"),
    make=(_NAMES,),
)
