"""Writes a read-only file tree in the form that the host serves to the guest.

A pack starts with a table of nodes, the root first. A node is five little-endian u32s: the offset
and length of its name, 1 if it is a folder, then a file's offset and length, or the index of a
folder's first child and their count. A folder's children are adjacent and sorted by name.
"""

import os
import struct
import sys
from collections.abc import Mapping

_Folder = dict[bytes, "_Folder | bytes"]

_NODE = struct.Struct("<5I")


def pack(files: Mapping[str, bytes]) -> bytes:
    root: _Folder = {}
    for path, content in files.items():
        *parents, name = path.encode().split(b"/")
        folder = root
        for parent in parents:
            child = folder.setdefault(parent, {})
            if not isinstance(child, dict):
                raise NotADirectoryError(path)
            folder = child
        folder[name] = content

    nodes: list[tuple[bytes, _Folder | bytes]] = [(b"", root)]
    first_child = {}
    for index, (_, node) in enumerate(nodes):
        if isinstance(node, dict):
            first_child[index] = len(nodes)
            nodes += sorted(node.items(), key=lambda item: item[0])

    # Names stay together, so that a lookup touches few pages.
    names = b"".join(name for name, _ in nodes)
    name_at = len(nodes) * _NODE.size
    content_at = name_at + len(names)
    table, contents = [], []
    for index, (name, node) in enumerate(nodes):
        if isinstance(node, dict):
            table.append(_NODE.pack(name_at, len(name), 1, first_child[index], len(node)))
        else:
            table.append(_NODE.pack(name_at, len(name), 0, content_at, len(node)))
            contents.append(node)
            content_at += len(node)
        name_at += len(name)
    return b"".join([*table, names, *contents])


def _main(output: str, *roots: str) -> None:
    """Packs folders on top of each other; a later one's file wins."""
    files = {}
    for root in roots:
        for folder, _, names in os.walk(root):
            for path in (os.path.join(folder, name) for name in names):
                with open(path, "rb") as file:
                    files[os.path.relpath(path, root)] = file.read()
    with open(output, "wb") as file:
        file.write(pack(files))


if __name__ == "__main__":
    _main(*sys.argv[1:])
