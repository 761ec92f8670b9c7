"""MCP servers whose tools guest code may call."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

Resolved = tuple[bool, str, list[str], list[str]]


@dataclass(frozen=True)
class Upstream:
    """The guest writes `await crm.find_customer(name="x")`. A call needs the sandbox's `approve`,
    unless its tool is allowed here. Each sandbox starts the servers for itself."""

    servers: str | os.PathLike[str] | Mapping[str, Any] = field(repr=False)
    """A file in the usual `mcpServers` form, or what it would hold."""
    _: KW_ONLY
    allow: Sequence[str] = ()
    """Patterns such as `crm.find_*`."""
    trust_read_only: Sequence[str] = ()
    """The servers whose tools are allowed if they are marked as read-only."""


def resolve(upstream: Upstream | str | os.PathLike[str]) -> Resolved:
    """Whether it is a file, its path or its JSON, and the two kinds of grant."""
    if not isinstance(upstream, Upstream):
        upstream = Upstream(upstream)
    grants = upstream.allow, upstream.trust_read_only
    allow, trusted = ([each] if isinstance(each, str) else list(each) for each in grants)
    if isinstance(upstream.servers, Mapping):
        return False, json.dumps(dict(upstream.servers), default=os.fspath), allow, trusted
    return True, os.path.abspath(upstream.servers), allow, trusted
