"""The password database: the sandbox's one user, and root, who owns what is read-only."""

import operator
from collections import namedtuple

struct_passwd = namedtuple(
    "struct_passwd", "pw_name pw_passwd pw_uid pw_gid pw_gecos pw_dir pw_shell"
)

_USERS = (
    struct_passwd("root", "x", 0, 0, "", "/", ""),
    struct_passwd("sandbox", "x", 1000, 1000, "", "/work", ""),
)


def getpwuid(uid: int, /) -> struct_passwd:
    for user in _USERS:
        if user.pw_uid == operator.index(uid):
            return user
    raise KeyError(f"getpwuid(): uid not found: {uid}")


def getpwnam(name: str, /) -> struct_passwd:
    if b"\0" in str.encode(name, errors="surrogateescape"):
        raise ValueError("embedded null byte")
    for user in _USERS:
        if user.pw_name == name:
            return user
    raise KeyError(f"getpwnam(): name not found: {name!r}")


def getpwall() -> list[struct_passwd]:
    return list(_USERS)
