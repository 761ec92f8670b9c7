"""What the tests of tools and of MCP share."""

import hashlib
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import wardian

WARDIAN = str(Path(sys.executable).with_name("wardian"))
TOKEN = "token-0123456789-abcdef"
CAUGHT = "try: {}\nexcept Exception as error: result = f'{{type(error).__name__}}: {{error}}'"
# Of one pixel.
GIF = bytes.fromhex("47494638396101000100800000000000ffffff2c00000000010001000002024401003b")


def sandbox_of(servers, allow="*", trust_read_only=(), **options):
    upstream = wardian.Upstream(
        {"mcpServers": servers}, allow=allow, trust_read_only=trust_read_only
    )
    return wardian.Sandbox(upstream=upstream, **{"timeout": 120, **options})


def error_of(box, code, **options):
    return box.run(CAUGHT.format(code), **options).result


def scripted(*arguments):
    script = Path(__file__).with_name("scripted_server.py")
    return {"command": sys.executable, "args": [str(script), *arguments]}


def caller(token, more=""):
    digest = hashlib.sha256(token.encode()).hexdigest()
    return f"[[callers]]\nname = '{digest[:8]}'\ntoken_sha256 = '{digest}'\n{more}\n"


@contextmanager
def serving(*flags):
    command = [WARDIAN, "serve", "--listen", "127.0.0.1:0", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield next(line.split()[-1] for line in process.stderr if "http://" in line)
        finally:
            process.terminate()
        assert process.wait(60) == 0


@contextmanager
def http_server():
    with tempfile.NamedTemporaryFile("w") as callers:
        callers.write(f"version = 1\n{caller(TOKEN)}")
        callers.flush()
        with serving("--tokens", callers.name) as url:
            yield f"{url}/mcp"
