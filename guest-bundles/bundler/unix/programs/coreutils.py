"""GNU coreutils, as one program that goes by its name."""

from __future__ import annotations

from recipe.edits.edit import Edit

from ..parts import MAKE_HEADERS, Project, add_goal_for_headers, debian
from ..resumable import Forks

_NAMES = """
    [ arch b2sum base32 base64 basename basenc cat chgrp chmod chown cksum comm cp csplit cut date
    dd df dir dircolors dirname du echo env expand expr factor false fmt fold groups head hostname
    id install join kill link ln logname ls md5sum mkdir mkfifo mknod mktemp mv nice nl nohup
    nproc numfmt od paste pathchk pr printenv printf ptx pwd readlink realpath rm rmdir seq
    sha1sum sha224sum sha256sum sha384sum sha512sum shred shuf sleep sort split stat stty sum sync
    tac tail tee test timeout touch tr true truncate tsort tty uname unexpand uniq unlink vdir wc
    whoami yes
"""
_LEFT_OUT = "chcon,chroot,hostid,pinky,runcon,stdbuf,uptime,users,who"

PROJECT = Project(
    debian(
        "coreutils",
        "9.7",
        "e8bb26ad0293f9b5a1fc43fb42ba970e312c66ce92c1b0b16713d7500db251bf",
    ),
    programs={"src/coreutils": _NAMES},
    configure=(
        "--enable-single-binary=symlinks",
        "--enable-install-program=arch,hostname",
        f"--enable-no-install-program={_LEFT_OUT}",
        *(f"--without-{part}" for part in ("openssl", "libgmp", "selinux", "linux-crypto")),
        *(f"--disable-{part}" for part in ("acl", "xattr", "libcap")),
    ),
    make=(MAKE_HEADERS, ("src/coreutils",)),
    generate=add_goal_for_headers,
    edits=(
        Forks("src/install.c", "strip"),
        Forks("src/sort.c", "pipe_fork"),
        Forks("src/sort.c", "maybe_create_temp open_temp", through="pipe_fork"),
        Forks("src/split.c", "create"),
        # A copy of `ls` is still `ls`.
        Edit(
            "src/coreutils.c",
            "char *prog_name = last_component (argv[0]);",
            "extern char *name_in_bundle;\n  char *prog_name = name_in_bundle;",
        ),
        # Its build makes a macro of `main`.
        Edit("src/timeout.c", "\nmain (", "\nsingle_binary_main_timeout ("),
        Forks("src/timeout.c", "single_binary_main_timeout"),
    ),
)
