"""Builds the package's wheel, as a build backend for pip (PEP 517).

The wheel holds the Python source, the C library from cmd/libtandem, and the extension that
joins them. The work is one run of Go and one of the C compiler, so the backend needs only
the standard library.
"""

import base64
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent
LIBRARY = PACKAGE.parent.parent / "cmd" / "libtandem"

# Earlier versions install signal handlers in a way that is unsafe beside Go's runtime.
OLDEST_PYTHON = (3, 10)
# From this version on, the stable ABI has buffers, so one wheel serves every later Python.
STABLE_ABI = (3, 11)

METADATA = """\
Metadata-Version: 2.1
Name: tandem
Version: {version}
Summary: The client of Tandem: publish and subscribe, requests and durable queues
Requires-Python: >={oldest[0]}.{oldest[1]}
Classifier: Framework :: AsyncIO
Classifier: Typing :: Typed
"""

WHEEL = """\
Wheel-Version: 1.0
Generator: tandem_build
Root-Is-Purelib: false
Tag: {tag}
"""


class UnsupportedOperation(Exception):
    """Tells a front end to build the wheel straight from the checkout."""


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    """Refuses, since the package is built from the rest of the repository."""
    raise UnsupportedOperation("the package is built from a clone of Tandem: ask for a wheel")


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    """Builds the wheel in the directory, and returns its name."""
    check_tools()
    version = python_version(os.environ.get("TANDEM_VERSION", "0.dev0"))
    tag = wheel_tag()
    with tempfile.TemporaryDirectory() as scratch:
        sources = [path for path in (PACKAGE / "src" / "tandem").iterdir() if path.is_file()]
        built = [build_library(Path(scratch)), build_extension(Path(scratch))]
        files = {f"tandem/{path.name}": path.read_bytes() for path in sorted(sources) + built}
    about = f"tandem-{version}.dist-info"
    files[f"{about}/METADATA"] = METADATA.format(version=version, oldest=OLDEST_PYTHON).encode()
    files[f"{about}/WHEEL"] = WHEEL.format(tag=tag).encode()
    record = [record_line(name, data) for name, data in files.items()] + [f"{about}/RECORD,,\n"]
    files[f"{about}/RECORD"] = "".join(record).encode()

    wheel = f"tandem-{version}-{tag}.whl"
    with zipfile.ZipFile(Path(wheel_directory, wheel), "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return wheel


def check_tools() -> None:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("Tandem needs Python {}.{} or later.".format(*OLDEST_PYTHON))
    if os.name != "posix":
        sys.exit("Tandem's Python package does not support this system.")
    if not LIBRARY.is_dir():
        sys.exit(f"{LIBRARY} is missing: install from impl/python in a whole clone of Tandem.")
    for tool in "go", compiler()[0]:
        if not shutil.which(tool):
            sys.exit(f"Building Tandem's package needs {tool}, which is not on the path.")
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        sys.exit("Building Tandem's package needs Python.h, which Debian has in python3-dev.")


def python_version(release: str) -> str:
    """Spells the name of a release, such as v1.2.0-rc1, as Python's tools require."""
    match = re.fullmatch(r"v?(\d+(?:\.\d+)*(?:\.dev\d+)?)(?:-?(a|b|rc)\.?(\d+))?(.*)", release)
    numbers, stage, count, rest = match.groups("") if match else ("0", "", "", release)
    label = ".".join(re.findall(r"[a-z0-9]+", rest.lower()))
    return numbers + stage + count + (label and "+" + label)


def wheel_tag() -> str:
    platform = re.sub(r"[-.]", "_", sysconfig.get_platform())
    if sys.version_info >= STABLE_ABI:
        return "cp{}{}-abi3-{}".format(*STABLE_ABI, platform)
    return "cp{0}{1}-cp{0}{1}-{2}".format(*sys.version_info[:2], platform)


def compiler() -> "list[str]":
    return shlex.split(os.environ.get("CC") or "cc")


def run(*command: object, **options: str) -> None:
    words = [str(word) for word in command]
    if subprocess.run(words, cwd=LIBRARY, env={**os.environ, **options}).returncode != 0:
        sys.exit(f"This command failed: {shlex.join(words)}")


def build_library(folder: Path) -> Path:
    library = folder / "libtandem.so"
    run("go", "build", "-buildmode=c-shared", "-buildvcs=false", "-trimpath", "-ldflags=-s -w",
        "-o", library, ".", CGO_ENABLED="1")
    return library


def build_extension(folder: Path) -> Path:
    flags = ["-shared", "-fPIC", "-fvisibility=hidden", "-O2", "-Wall", "-Wextra"]
    flags += shlex.split(os.environ.get("CFLAGS", ""))
    extension = folder / "_native.so"
    if sys.version_info >= STABLE_ABI:
        flags.append("-DPy_LIMITED_API=0x{:02x}{:02x}0000".format(*STABLE_ABI))
        extension = folder / "_native.abi3.so"
    system = ["-undefined", "dynamic_lookup"] if sys.platform == "darwin" else ["-ldl"]
    run(*compiler(), *flags, "-I", LIBRARY, "-isystem", sysconfig.get_path("include"),
        *sorted((PACKAGE / "native").glob("*.c")), *system, "-o", extension)
    return extension


def record_line(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"
