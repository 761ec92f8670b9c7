"""Adds the everyday functions that WASI lacks."""

import pwd
from typing import Any


def adapt(os: Any) -> None:
    [user] = pwd.getpwall()
    os.getuid = os.geteuid = lambda: user.pw_uid
    os.getgid = os.getegid = lambda: user.pw_gid
    os.getlogin = lambda: user.pw_name
