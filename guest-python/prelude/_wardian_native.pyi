"""Types of the module in `shim/native.c` and `shim/threads.c`."""

from collections.abc import Callable

sources: dict[str, str | bytes]
warnings: list[str]

def finalize(target: object, /) -> None: ...
def request_shutdown() -> None: ...
def unfinalized_objects() -> list[object]: ...
def space() -> tuple[int, int]:
    """The workspace's quota in bytes, and how many are in use."""

def scrypt_mix(block: bytes, cost: int, /) -> bytes: ...
def set_time_zone(find_offset: Callable[[int, int], tuple[bool, int, int, str]] | None, /) -> None:
    """None is UTC."""

def new_thread(function: Callable[[], None], /) -> object: ...
def give_turn(thread: object, /) -> bool:
    """Runs a thread until it pauses, or ends and must not be used again, which gives True."""

def set_jumps_left(jumps: int | None, /) -> None:
    """Ends the turn after that many backward jumps. 0 is never, and None is a whole turn."""

def with_wide_twin(narrow: Callable[..., int], wide: Callable[..., int], /) -> Callable[..., int]:
    """A function that calls `narrow` if its first argument is a list or a tuple, else `wide`."""
