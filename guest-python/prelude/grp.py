"""The group database, in which each user has a group."""

import pwd
from collections import namedtuple

struct_group = namedtuple("struct_group", "gr_name gr_passwd gr_gid gr_mem")


def getgrall() -> list[struct_group]:
    return [_group_of(user) for user in pwd.getpwall()]


def getgrgid(id: int) -> struct_group:
    try:
        return _group_of(pwd.getpwuid(id))
    except KeyError:
        raise KeyError(f"getgrgid(): gid not found: {id}") from None


def getgrnam(name: str) -> struct_group:
    try:
        return _group_of(pwd.getpwnam(name))
    except KeyError:
        raise KeyError(f"getgrnam(): name not found: {name!r}") from None


def _group_of(user: pwd.struct_passwd) -> struct_group:
    return struct_group(user.pw_name, "x", user.pw_gid, [])
