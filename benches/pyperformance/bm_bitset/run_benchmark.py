import pyperf


def subset_sums() -> None:
    reachable = 1
    for weight in range(1, 2000):
        reachable |= reachable << (weight * 37 % 200)
    assert reachable.bit_count() > 190_000


pyperf.Runner().bench_func("bitset", subset_sums)
