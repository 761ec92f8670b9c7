"""What Cargo does not enforce: modules form no cycle, each says what it is for, and `unsafe` and
heavy dependencies stay where they are."""

import graphlib
import re
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LAYERS = ["base", "data", "vfs", "run", "wasm", "microvm", "formats", "upstream"]
BOUNDARY = ["runtime", "crates/server", *(f"crates/{layer}" for layer in LAYERS)]
CRATES = [*BOUNDARY, "cli", "bindings/python", "bindings/node"]
ONLY_FOR_TESTS = re.compile(r"_tests\.rs|test_modules\.rs|own_process\.rs|runtime/src/lib\.rs")


def expand(tree):
    """The paths in `a::{b, c::{d}}`."""
    tree = re.sub(r"\s+as\s+\w+|\s", "", tree)
    while group := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        members = ",".join(group[1] + member for member in group[2].split(",") if member)
        tree = tree[: group.start()] + members + tree[group.end() :]
    return [tuple(path.split("::")) for path in tree.split(",")]


class Crate:
    def __init__(self, folder):
        self.code = {}
        for file in folder.rglob("*.rs"):
            parts = file.relative_to(folder).with_suffix("").parts
            module = parts[:-1] if parts[-1] in ("mod", "lib") else parts
            code, _, tests = file.read_text().partition("\nmod tests {")
            code += tests.replace("super::", "self::")
            self.code[module] = re.sub(r"//.*|pub\([\w: ]+\)", "", code)

    def paths(self, module):
        code = self.code[module]
        used = [path for tree in re.findall(r"\buse ([^;]+);", code) for path in expand(tree)]
        inline = re.findall(r"\b(?:crate|super)(?:::\w+)+", re.sub(r"\buse [^;]+;", "", code))
        return used + [tuple(path.split("::")) for path in inline]

    def home(self, module, path):
        """The module that defines what `path` names, through any re-exports."""
        for index, name in enumerate(path):
            if name in ("crate", "super"):
                module = () if name == "crate" else module[:-1]
            elif (*module, name) in self.code:
                module = (*module, name)
            else:
                # A first name that is not a module's is another crate's.
                origins = [other for other in self.paths(module) if index and other[-1] == name]
                is_imported = origins and origins[0] != path
                return self.home(module, origins[0]) if is_imported else module
        return module

    def imports(self):
        for module in self.code:
            for path in self.paths(module):
                yield module, self.home(module, path)

    def check_for_cycles(self):
        """Among the children of each module. A parent and its child are one unit."""
        needs = defaultdict(set)
        for importer, imported in self.imports():
            pairs = enumerate(zip(importer, imported, strict=False), 1)
            if depth := next((depth for depth, (one, other) in pairs if one != other), None):
                needs[importer[:depth]].add(imported[:depth])
        graphlib.TopologicalSorter(needs).prepare()


def test_the_sandbox_knows_nothing_of_the_dispatcher():
    imports = Crate(ROOT / "runtime/src").imports()
    across = {(one[0], other[0]) for one, other in imports if one and other}
    assert ("dispatch", "sandbox") in across and ("sandbox", "dispatch") not in across


def test_a_crate_forbids_unsafe_unless_it_needs_it():
    libraries = [ROOT / crate / "src/lib.rs" for crate in [*BOUNDARY, "cli"]]
    free = {it.parents[1].name for it in libraries if "forbid(unsafe_code)" not in it.read_text()}
    assert free == {"base", "wasm", "microvm"}


def test_what_a_guest_can_reach_has_no_network_and_no_schemas():
    command = ["cargo", "tree", "--locked", "--edges=normal", "--prefix=none", "-pwardian-wasm"]
    tree = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout
    names = {line.split()[0] for line in tree.splitlines()}
    ours = {name.removeprefix("wardian-") for name in names if name.startswith("wardian")}
    assert ours == {"base", "data", "vfs", "run", "wasm", "guest-python"}
    assert not names & {"hyper", "image", "jsonschema", "reqwest", "rmcp", "rustls"}


@pytest.mark.parametrize("crate", CRATES)
def test_no_module_is_in_a_cycle(crate):
    Crate(ROOT / crate / "src").check_for_cycles()


def test_a_cycle_through_a_re_export_is_found(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "lib.rs").write_text("pub use a::One;")
    (tmp_path / "a/mod.rs").write_text("pub use one::One;")
    (tmp_path / "a/one.rs").write_text("use super::{two::Two as Other};")
    (tmp_path / "a/two.rs").write_text("fn f() -> crate::One {}")
    with pytest.raises(graphlib.CycleError):
        Crate(tmp_path).check_for_cycles()


def test_each_module_of_the_boundary_says_what_it_assumes_and_does_not_trust():
    files = [file for crate in BOUNDARY for file in ROOT.glob(f"{crate}/src/**/*.rs")]
    header = re.compile(r"(//!.*\n)+//! - Assumes: (.*\n//!)+ - (Does not trust|Takes no untr)")
    lacking = [file for file in files if not header.match(file.read_text())]
    assert files and not [file for file in lacking if not ONLY_FOR_TESTS.search(str(file))]


def test_what_differs_between_systems_is_in_one_place():
    files = [file for crate in CRATES for file in ROOT.glob(f"{crate}/src/**/*.rs")]
    lines = [(file, line) for file in files for line in file.read_text().splitlines()]
    # The microVM, and tests, may be for Linux alone.
    asking = {file for file, line in lines if re.search(r"^(?!.*(microvm|test)).*target_os", line)}
    assert asking == {ROOT / "crates/base/src/system/mod.rs"}
