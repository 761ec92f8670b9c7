"""Types of the module in `shim/native.c`, to which other parts of the shim add."""

from collections.abc import Callable
from typing import Any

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
def give_turn(thread: object, main_only_joins: bool, /) -> bool:
    """Runs a thread until it pauses, or ends and must not be used again, which gives True."""

def start_turn() -> None: ...
def hold_turn() -> None:
    """Until the next `start_turn`, the turn does not end and no signal handler runs."""

def end_turn_at_next_jump() -> None: ...
def take_missed_pause() -> bool:
    """Whether C code has kept a thread from pausing, since the last call."""

def set_next_timer(monotonic_time: float, /) -> None: ...
def run_signal_handlers() -> bool:
    """While the turn is held. Says whether any signal had arrived."""

def add_twin(original: object, twin: Callable[..., Any], only_for_iterators: bool, /) -> None: ...
def defer_code(
    builtin: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], /
) -> tuple[Callable[[], Any] | None, Any]:
    """Calls `exec` or `eval`. Gives a function that runs the code, or else None and the result."""

def memory_size() -> int: ...
def limit_memory(size: int, /) -> None: ...
def limit_files(descriptors: int, file_bytes: int, /) -> None: ...
def descriptor_limit() -> int: ...
def duplicate_from(fd: int, lowest: int, /) -> int: ...
def file_flags(fd: int, new: int = ..., /) -> int: ...
def try_lock(fd: int, kind: int, /) -> bool:
    """0 unlocks, 1 is shared and 2 exclusive. False if another open file has it."""

def with_wide_form(narrow: Callable[..., int], wide: Callable[..., int], /) -> Callable[..., int]:
    """A function that calls `narrow` if its first argument is a list or a tuple, else `wide`."""

def start_call(ticket: int, index: int, args: object, kwargs: object, /) -> bool:
    """False if too many calls of host functions are open."""

def next_answer(seconds: float, may_suspend: bool, /) -> tuple[Any, ...] | None:
    """A ticket, an error and a value; nothing if no call is open; None if the time ran out."""

def cancel_call(ticket: int, /) -> None: ...
