"""Many callers use every feature of one sandbox at once, and a tenth of them are greedy.

`OPERATIONS` sets how many acts the ordinary callers do in all, and `SEED` their order. With `-s`,
it prints its figures, and the long form's include the modest caller's times beside callers that
only compute.
"""

import ctypes
import gc
import os
import random
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from callers import Caller, Greedy, Ordinary, Service
from children import held, threads

OPERATIONS = int(os.environ.get("OPERATIONS", "2000"))
SEED = int(os.environ.get("SEED", "0"))
ORDINARY, GREEDY = 36, 4
IS_LONG = OPERATIONS >= 50_000
ROUNDS = 10 if IS_LONG else 2
# Sessions leave memory after 1 s, and then threads that have nothing to do end after 10 s.
SECONDS_TO_SETTLE = 13
PAUSE = 0.005


def beside(modest, works, backgrounds=()):
    """Gives the times of the modest caller's calls, which go on until all `works` have ended.

    Each of `backgrounds` is given an event that says when that is.
    """
    times, are_over = [], threading.Event()
    with ThreadPoolExecutor(len(works) + len(backgrounds)) as pool:
        working = [pool.submit(work) for work in works]
        behind = [pool.submit(background, are_over) for background in backgrounds]
        try:
            while not all(each.done() for each in working):
                for act in (modest.fresh_run, modest.conversation):
                    # From when it is due, so that a wait for the GIL counts too.
                    due = time.perf_counter() + PAUSE
                    time.sleep(PAUSE)
                    act()
                    times.append(time.perf_counter() - due)
        finally:
            are_over.set()
        for each in working + behind:
            each.result()
    return times


def mixing(caller, chance):
    acts = chance.choices(caller.acts(), k=-(-OPERATIONS // (ROUNDS * ORDINARY)))
    return lambda: [act() for act in acts]


def being_greedy(caller, first):
    """Its share of the ways, and then all of them for as long as the others work."""

    def work(are_over):
        for act in caller.acts()[first::GREEDY]:
            act()
        chance = random.Random(SEED + next(caller.numbers))
        while not are_over.is_set():
            chance.choice(caller.acts())()

    return work


def computing(caller):
    def work(are_over):
        while not are_over.is_set():
            caller.compute()

    return work


class HeapFigures(ctypes.Structure):
    """glibc's `mallinfo2`."""

    _fields_ = (("counts", ctypes.c_size_t * 10),)


def heap_in_use():
    """In KiB. Unlike all that is held, it does not vary with the pages that slots keep."""
    ask = ctypes.CDLL(None).mallinfo2
    ask.restype = HeapFigures
    counts, mapped, allocated = ask().counts, 4, 7
    return (counts[mapped] + counts[allocated]) >> 10


def what_is_held():
    gc.collect()
    time.sleep(SECONDS_TO_SETTLE)
    # The allocator keeps what has been freed, which would hide a leak or feign one.
    ctypes.CDLL(None).malloc_trim(0)
    return {
        "MiB": round(held()),
        "KiB of heap": heap_in_use(),
        "descriptors": len(os.listdir("/proc/self/fd")),
        "mappings": Path("/proc/self/maps").read_text().count("\n"),
        "threads": threads(),
    }


def p99(times):
    return 1000 * statistics.quantiles(times, n=100, method="inclusive")[-1]


def test_a_modest_caller_never_fails_and_nothing_piles_up(tmp_path):
    service, chance = Service(tmp_path), random.Random(SEED)
    modest = Caller(service, "modest")
    ordinary = [Ordinary(service, f"ordinary {number}") for number in range(ORDINARY)]
    greedy = [Greedy(service, f"greedy {number}") for number in range(GREEDY)]
    times, samples = [], []
    for _ in range(ROUNDS):
        greeds = [being_greedy(caller, first) for first, caller in enumerate(greedy)]
        times += beside(modest, [mixing(caller, chance) for caller in ordinary], greeds)
        samples.append(what_is_held())
        print(samples[-1])

    print(f"{len(times)} modest calls: p99 {p99(times):.0f} ms, worst {1000 * max(times):.0f} ms")
    if IS_LONG:
        busy = [computing(caller) for caller in ordinary + greedy]
        calm = beside(modest, [lambda: time.sleep(60)], busy)
        print(f"beside callers that compute, {len(calm)} calls: p99 {p99(calm):.0f} ms")

    early, late = samples[: ROUNDS // 2], samples[ROUNDS // 2 :]
    # Slots and arenas are first used when the load happens to need them, and the timers keep some
    # threads alive.
    slacks = {"MiB": 128, "KiB of heap": 8192, "descriptors": 0, "mappings": 256, "threads": 16}
    for what, slack in slacks.items():
        assert min(it[what] for it in late) <= max(it[what] for it in early) + slack, samples
