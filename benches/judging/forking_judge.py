"""A native judge as fast as one that forks can be. It isolates nothing, so it gets our code only.

Each line of its input is a task, and it prints the CPU time of each, with that of its children.
"""

import json
import os
import pickle
import resource
import sys
from typing import Any


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def passes(code: Any, case: dict[str, Any], namespace: dict[str, Any]) -> bool:
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        exec(code, namespace)
        os.write(writer, pickle.dumps(eval(case["call"], namespace)(*case["args"])))
        os._exit(0)
    os.close(writer)
    with open(reader, "rb") as pipe:
        result = pickle.load(pipe)
    os.waitpid(child, 0)
    return bool(result == case["result"])


def main() -> None:
    for line in sys.stdin:
        task = json.loads(line)
        started = cpu_seconds()
        # After the first task, the prelude's modules are loaded.
        namespace: dict[str, Any] = {}
        exec(task["prelude"], namespace)
        code = compile(task["code"], "solution.py", "exec")
        assert all(passes(code, case, namespace) for case in task["cases"])
        print(cpu_seconds() - started, flush=True)


main()
