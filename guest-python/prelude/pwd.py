"""The password database, which holds the sandbox's one user. Its home is the workspace."""

from collections import namedtuple

struct_passwd = namedtuple(
    "struct_passwd", "pw_name pw_passwd pw_uid pw_gid pw_gecos pw_dir pw_shell"
)

_USER = struct_passwd("sandbox", "x", 1000, 1000, "", "/work", "")


def getpwuid(uid: int, /) -> struct_passwd:
    if uid != _USER.pw_uid:
        raise KeyError(f"getpwuid(): uid not found: {uid}")
    return _USER


def getpwnam(name: str, /) -> struct_passwd:
    if name != _USER.pw_name:
        raise KeyError(f"getpwnam(): name not found: {name!r}")
    return _USER


def getpwall() -> list[struct_passwd]:
    return [_USER]
