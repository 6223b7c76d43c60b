"""Installs the package from this checkout as a user would, and runs brokers for the tests."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support import PATIENCE, ROOT, Broker


def pytest_configure(config):
    site = tempfile.TemporaryDirectory()
    config.add_cleanup(site.cleanup)
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--target", site.name,
         ROOT / "impl" / "python"],
        env={**os.environ, "CFLAGS": "-Werror"}, check=True,
    )
    sys.path.insert(0, site.name)
    os.environ["PYTHONPATH"] = os.pathsep.join([site.name, str(Path(__file__).parent)])


@pytest.fixture(scope="session")
def commands(tmp_path_factory):
    """Returns the folder that holds the commands tandem and judge."""
    folder = tmp_path_factory.mktemp("commands")
    build = ["go", "build", "-o", folder, "./cmd/tandem", "./ci/judge"]
    subprocess.run(build, cwd=ROOT, check=True)
    return folder


@pytest.fixture
def start_broker(commands):
    started = []

    def start(*flags):
        started.append(Broker(commands / "tandem", *flags))
        return started[-1]

    yield start
    for broker in started:
        broker.kill()


@pytest.fixture
def broker(start_broker, tmp_path, request):
    """Returns a broker with queues. A test may give its mode as an indirect parameter."""
    return start_broker("--data", tmp_path / "data", "--mode", getattr(request, "param", "routing"))


@pytest.fixture
def client(broker):
    import tandem

    connected = tandem.connect(broker.address, timeout=PATIENCE)
    yield connected
    connected.close(PATIENCE)


@pytest.fixture
def run_program(broker):
    """Starts Python on some source, in which address is the broker's."""
    started = []

    def start(source):
        # The alarm ends a program that hangs, so that a test which reads its output fails.
        prelude = (
            f"import os, signal, sys, tandem\naddress = {broker.address!r}\n"
            f"signal.alarm({2 * PATIENCE})\n"
        )
        started.append(subprocess.Popen(
            [sys.executable, "-u", "-c", prelude + source], text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
        ))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
