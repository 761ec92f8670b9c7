"""GNU tar."""

from __future__ import annotations

from ..parts import Project, debian
from ..resumable import Forks

_FORKING = """
    sys_spawn_shell sys_child_open_for_compress sys_child_open_for_uncompress sys_exec_command
    sys_exec_info_script sys_exec_checkpoint_script
"""

PROJECT = Project(
    debian(
        "tar",
        "1.35+dfsg",
        "9ae57e981c1e73c0eebc2b26c9b0c4497fe310ef1d516ea430efb5470b71f7a8",
    ),
    programs={"src/tar": "tar"},
    configure=("--disable-acl", "--without-posix-acls", "--without-selinux", "--without-xattrs"),
    make=(("-C", "gnu"), ("-C", "lib"), ("-C", "src")),
    edits=(Forks("src/misc.c", "xfork"), Forks("src/system.c", _FORKING, through="xfork")),
)
