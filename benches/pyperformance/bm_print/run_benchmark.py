import pyperf


def print_lines() -> None:
    for number in range(100_000):
        print("line", number)


pyperf.Runner().bench_func("print", print_lines)
