import threading

import pyperf


def smallest() -> None:
    assert min(number * 7 % 1001 for number in range(1, 300_000)) == 0


def in_two_threads() -> None:
    threads = [threading.Thread(target=smallest) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


pyperf.Runner().bench_func("min_in_thread", in_two_threads)
