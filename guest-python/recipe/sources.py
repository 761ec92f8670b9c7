"""Fetches pinned sources and checks their hashes."""

from __future__ import annotations

import atexit
import functools
import hashlib
import os
import re
import shutil
import sys
import tempfile
import urllib.request
from pathlib import Path
from urllib.parse import urljoin

from . import cache, pins
from .commands import BuildError, run
from .pins import Pin

_DEBIAN_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_TARGET_FIELDS = "$(REPO_URI) $(COMPONENT) $(RELEASE)"


def fetch(pin: Pin) -> Path:
    """Returns the pinned file, from WARDIAN_SOURCES if that is set, else from the network."""
    if folder := os.environ.get("WARDIAN_SOURCES"):
        return _find(pin, Path(folder))
    downloads = cache.root() / "downloads"
    downloads.mkdir(exist_ok=True)
    if not _candidates(pin, downloads):
        download = {
            "cpython": _download_from_debian_or_makers,
            "upstream": _download_from_debian_or_makers,
            "debian": _download_from_debian,
            "pypi": _download_wheel,
            "sdist": _download_sdist,
            "crates": _copy_crate,
        }
        with tempfile.TemporaryDirectory(dir=cache.root()) as scratch:
            download[pin.origin](pin, Path(scratch))
            checked = _find(pin, Path(scratch))
            checked.rename(downloads / checked.name)
    return _find(pin, downloads)


def _patterns(pin: Pin) -> list[str]:
    stem = f"{pin.name}-{pin.version}"
    in_debian = f"{_debian_name(pin)}_{pin.version.removeprefix('v')}*.orig.tar.*[z2]"
    return {
        "cpython": [f"{stem}.tar.xz", in_debian],
        "upstream": [f"{stem}.tar.{'gz' if pin.name.startswith('apache-') else 'xz'}", in_debian],
        "debian": [in_debian],
        "pypi": [f"{stem}-*.whl"],
        "sdist": [f"{stem}.tar.gz"],
        "crates": [f"{stem}.crate"],
    }[pin.origin]


def _debian_name(pin: Pin) -> str:
    """A pin is named after the folder in its archive."""
    return {"Python": f"python{pins.PYTHON_SERIES}", "libtiff": "tiff"}.get(pin.name, pin.name)


def _candidates(pin: Pin, folder: Path) -> list[Path]:
    return [file for pattern in _patterns(pin) for file in sorted(folder.glob(pattern))]


def _find(pin: Pin, folder: Path) -> Path:
    found = _candidates(pin, folder)
    if not found:
        raise BuildError(f"{folder} has no {_patterns(pin)[0]}")
    actual = hashlib.sha256(found[0].read_bytes()).hexdigest()
    if actual not in pin.hashes:
        expected = " or ".join(pin.hashes)
        raise BuildError(f"{found[0]} has the SHA-256 {actual}, but the pin is {expected}")
    return found[0]


def _download_from_debian_or_makers(pin: Pin, into: Path) -> None:
    try:
        return _download_from_debian(pin, into)
    except BuildError as error:
        failure = error
    name = _patterns(pin)[0]
    folder = pins.MAKERS[pin.name].format(
        version=pin.version, series=pin.version.rpartition(".")[0]
    )
    url = f"{folder}/{name}"
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            (into / name).write_bytes(response.read())
    except OSError as error:
        raise BuildError(f"{failure}\n{url}: {error}") from error


def _download_from_debian(pin: Pin, into: Path) -> None:
    suite = pins.TESTING_SUITE if pin.origin == "upstream" else pins.DEBIAN_SUITE
    package = f"{_debian_name(pin)}/{suite}"
    failures = []
    for mirror in _debian_mirrors():
        try:
            apt = _apt_for(mirror, suite, cache.root())
            run(*apt, "source", "--download-only", package, cwd=into)
        except BuildError as error:
            failures.append(str(error))
            continue
        if _candidates(pin, into):
            return
        failures.append(f"{package} no longer holds version {pin.version}")
    name = _patterns(pin)[0]
    advice = f"cannot fetch {name}; put it in a folder and name that in WARDIAN_SOURCES"
    raise BuildError("\n".join([advice, *failures]))


def _debian_mirrors() -> list[str]:
    """The machine's repositories that may be Debian's archive, the likeliest first.

    A vendor's can look the same, so only Debian's signature decides.
    """
    if not (_DEBIAN_KEYRING.exists() and shutil.which("apt-get")):
        return []
    listed = run("apt-get", "indextargets", "--no-release-info", "--format", _TARGET_FIELDS)
    targets = [fields for line in listed.splitlines() if len(fields := line.split()) == 3]
    mirrors = dict.fromkeys(
        uri.rstrip("/")
        for uri, component, release in targets
        if component == "main" and "debian" in uri and not release.endswith("-security")
    )
    return sorted(mirrors, key=lambda uri: not uri.endswith(("/debian", "/debian.list")))


@functools.cache
def _apt_for(mirror: str, suite: str, root: Path) -> list[str]:
    """An apt with private state, so it needs no root and changes nothing on the machine."""
    state = Path(tempfile.mkdtemp(dir=root))
    atexit.register(shutil.rmtree, state, ignore_errors=True)
    for folder in ("lists/partial", "cache/archives/partial", "parts"):
        (state / folder).mkdir(parents=True)
    (state / "status").touch()
    source = f"deb-src [signed-by={_DEBIAN_KEYRING}] {mirror} {suite} main\n"
    (state / "sources.list").write_text(source)
    # The machine's own hooks would act on the machine's own files.
    hooks = ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success")
    (state / "apt.conf").write_text("".join(f"#clear APT::Update::{hook};\n" for hook in hooks))
    apt = [
        "apt-get",
        f"--config-file={state / 'apt.conf'}",
        f"-oDir::Etc::SourceList={state / 'sources.list'}",
        f"-oDir::Etc::SourceParts={state / 'parts'}",
        f"-oDir::State::Lists={state / 'lists'}",
        f"-oDir::State::status={state / 'status'}",
        f"-oDir::Cache={state / 'cache'}",
    ]
    run(*apt, "--error-on=any", "update")
    return apt


def _download_wheel(pin: Pin, into: Path) -> None:
    options = ["--no-deps", "--only-binary=:all:", "--dest", str(into)]
    if len(pin.hashes) == 1:
        options += ["--platform=any", f"--python-version={pins.PYTHON_SERIES}"]
    _pip("download", *options, f"{pin.name}=={pin.version}")


def _download_sdist(pin: Pin, into: Path) -> None:
    """From the index that pip is set to use. pip itself would build it, to learn its metadata."""
    settings = re.findall(r"\.index-url='([^']+)'", _pip("config", "list"))
    default = re.findall(r"\(default\s+(http[^)]+)\)", _pip("download", "--help"))
    index = "".join([*default, *settings][-1].split())
    page, name = f"{index.rstrip('/')}/{pin.name.replace('_', '-')}/", _patterns(pin)[0]
    try:
        with urllib.request.urlopen(page, timeout=60) as response:
            links = re.findall(rf'href="([^"#]*{re.escape(name)})[#"]', response.read().decode())
        for link in links[:1]:
            with urllib.request.urlopen(urljoin(page, link), timeout=60) as response:
                (into / name).write_bytes(response.read())
    except (OSError, ValueError) as error:
        advice = "put it in a folder with the others, and name that in WARDIAN_SOURCES"
        raise BuildError(f"cannot fetch {name} ({error}); {advice}") from error


def _pip(*args: str) -> str:
    """Build isolation hides the environment's pip, and supplies its own through PYTHONPATH.

    A virtual environment may have none, while the Python that it was made from has.
    """
    isolation = {"PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    base = str(Path(sys.base_prefix, "bin/python3"))
    for python, env in [(sys.executable, {}), (sys.executable, isolation), (base, {})]:
        try:
            run(python, "-m", "pip", "--version", env=env)
        except (BuildError, OSError):
            continue
        return run(python, "-m", "pip", *args, env=env)
    raise BuildError(f"pip is needed, but {sys.executable} has no module named pip")


def _copy_crate(pin: Pin, into: Path) -> None:
    """Lets Cargo download it, so that the user's registry settings apply."""
    run(os.environ.get("CARGO", "cargo"), "info", f"{pin.name}@{pin.version}", cwd=into)
    cargo_home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    for crate in cargo_home.glob(f"registry/cache/*/{_patterns(pin)[0]}"):
        shutil.copy(crate, into)
