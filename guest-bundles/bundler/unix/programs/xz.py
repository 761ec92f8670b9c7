"""xz."""

from __future__ import annotations

from ..parts import Project, debian

PROJECT = Project(
    debian(
        "xz-utils",
        "5.8.1",
        "0b54f79df85912504de0b14aec7971e3f964491af1812d83447005807513cd9e",
    ),
    known_as="xz 5.8.1",
    programs={"src/xz/xz": "xz unxz xzcat lzma unlzma lzcat"},
    licences=("COPYING", "COPYING.0BSD"),
    configure=("--disable-assembler", "--disable-sandbox", "--disable-symbol-versions"),
    # It takes WebAssembly to lack signals.
    flags=("-U__wasm__",),
    make=(("-C", "src/liblzma"), ("-C", "src/xz")),
)
