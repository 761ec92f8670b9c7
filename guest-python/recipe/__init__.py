"""Builds CPython for WASI from pinned sources. `build.rs` runs it as `python3 -m recipe`."""
