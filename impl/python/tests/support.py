"""What the tests share, apart from fixtures."""

import re
import subprocess
import threading
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
# This bounds every wait for something that must happen, however loaded the machine is.
PATIENCE = 60
MODES = "routing", "direct", "overlay"


class Broker:
    """A broker's process, on loopback."""

    def __init__(self, command, *flags):
        self._process = subprocess.Popen(
            [command, "broker", "--listen", "127.0.0.1:0", "--grace", "1ms", *flags],
            stderr=subprocess.PIPE, text=True,
        )
        log = []
        for line in self._process.stderr:
            log.append(line)
            if ready := re.match(r"ready: .* at (\S+)", line):
                self.address = ready[1]
                break
        else:
            raise RuntimeError(f"the broker did not start: {log}")
        self._draining = threading.Thread(target=self._process.stderr.read)
        self._draining.start()

    def kill(self):
        self._process.kill()
        self._draining.join()
        self._process.wait()
        self._process.stderr.close()


def wait_until(condition):
    end = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < end, "gave up waiting"
        time.sleep(0.005)


def payloads(source, count):
    return [source.receive(PATIENCE).payload for _ in range(count)]
