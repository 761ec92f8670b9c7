"""Runs the core parts of a package's own tests, from the pinned source, in the guest that has it.

Each file gets a fresh instance. Tests that never report, as after a crash, count as failed.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from cpython_tests import ROOT, tally

WARDIAN = str(ROOT / "target/release/wardian")
TOOLS = ("pytest==9.2.0", "hypothesis==6.140.0")
CORE = {
    "numpy": "_core/tests fft/tests lib/tests linalg/tests ma/tests polynomial/tests random/tests",
    "pandas": """
        tests/test_algos.py tests/test_nanops.py tests/test_sorting.py tests/test_take.py tests/libs
        tests/frame/methods tests/series/methods tests/groupby/aggregate tests/groupby/methods
        tests/groupby/test_groupby.py tests/reshape tests/indexing tests/io/json tests/tslibs
        tests/io/parser/common tests/resample tests/window/test_rolling.py
    """,
    "lxml": "tests html/tests",
    "pyarrow": """
        tests/parquet tests/interchange tests/test_acero.py tests/test_array.py
        tests/test_builder.py tests/test_compute.py tests/test_convert_builtin.py tests/test_csv.py
        tests/test_dataset.py tests/test_extension_type.py tests/test_feather.py tests/test_io.py
        tests/test_ipc.py tests/test_json.py tests/test_pandas.py tests/test_scalars.py
        tests/test_schema.py tests/test_table.py tests/test_tensor.py tests/test_types.py
    """,
    "scipy": """
        cluster fft/tests integrate/tests interpolate/tests io/tests io/matlab/tests
        linalg/tests ndimage/tests optimize/tests signal/tests sparse/tests sparse/csgraph/tests
        sparse/linalg spatial/tests special/tests stats/tests
    """,
    "sklearn": """
        _loss cluster compose covariance datasets decomposition ensemble feature_extraction
        feature_selection gaussian_process impute linear_model manifold metrics mixture
        model_selection neighbors neural_network preprocessing svm tree utils
    """,
    "statsmodels": "discrete formula genmod nonparametric regression robust tsa",
}
RECIPES = {"sklearn": "scikit_learn"}
POLICY = """
version = 1
extends = "{guest}"
limits = {{ timeout = "20min", fuel = 100_000_000_000_000, output = "256MiB" }}
workspace = {{ mount_roots = [{root}] }}
"""


def find_source(package: str) -> Path:
    code = f"from bundler.packages.{package} import PACKAGE; from recipe.unpack import unpacked; "
    env = os.environ | {"PYTHONPATH": f"{ROOT}/guest-python{os.pathsep}{ROOT}/guest-bundles"}
    command = [sys.executable, "-B", "-c", f"{code}print(unpacked(PACKAGE.pin))"]
    return Path(subprocess.check_output(command, env=env, text=True).strip())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", choices=CORE)
    parser.add_argument("parts", nargs="*", help="files or folders below the package's own")
    parser.add_argument("--verbose", action="store_true", help="say why each test failed")
    args = parser.parse_args()

    source = find_source(RECIPES.get(args.package, args.package))
    if (source / "src" / args.package).is_dir():
        source /= "src"
    guest = "science" if args.package in ("scipy", "sklearn", "statsmodels") else "analysis"
    parts = [source / args.package / part for part in args.parts or CORE[args.package].split()]
    files = [file for part in parts for file in sorted(part.rglob("test_*.py")) or [part]]
    names = [str(file.relative_to(source)) for file in files]
    runner = (ROOT / "fixtures/packages/runner.py").read_text(encoding="utf-8")
    total: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        policy, requests = Path(scratch, "policy.toml"), Path(scratch, "requests.jsonl")
        root = json.dumps(str(source.parent))
        policy.write_text(POLICY.format(guest=guest, root=root), encoding="utf-8")
        subprocess.run([WARDIAN, "policy", "add", policy, *TOOLS], check=True)
        lines = (json.dumps({"id": n, "code": runner, "inputs": {"path": n}}) for n in names)
        requests.write_text("\n".join(lines), encoding="utf-8")
        command = [WARDIAN, "batch", str(requests), f"--policy={policy}", f"--mount={source}:src"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as batch:
            for outcome in map(json.loads, batch.stdout or ()):
                counts = tally(outcome, verbose=args.verbose)
                seconds = outcome["usage"]["wall_us"] / 1e6
                print(f"{outcome['id']}: {dict(counts)} in {seconds:.1f} s", flush=True)
                total += counts
    share = total["passed"] / max(1, total["passed"] + total["failed"])
    print(f"{share:.2%}: {total['passed']} passed, {total['failed']} failed")
    print(f"{total['skipped']} were skipped, or failed as the package expects")
    sys.exit(batch.returncode)


if __name__ == "__main__":
    main()
