"""Calls a worker's tasks before and after its broker is killed."""

import pathlib
import subprocess
import sys
import time

from tasks import add, app, clock, divide, mark

PATIENCE = 150


def call_tasks() -> None:
    results = [add.delay(n, n) for n in range(10)]
    assert [r.get(PATIENCE) for r in results] == [2 * n for n in range(10)]
    assert isinstance(divide.delay(1, 0).get(PATIENCE, propagate=False), ZeroDivisionError)
    assert (add.s(1, 2) | add.s(3)).delay().get(PATIENCE) == 6
    due = time.time() + 0.2
    assert clock.apply_async(countdown=0.2).get(PATIENCE) >= due
    assert app.control.ping(timeout=PATIENCE, limit=1)


def await_file(path: pathlib.Path) -> str:
    while not path.exists():
        time.sleep(0.01)
    return path.read_text()


def main(folder: pathlib.Path) -> None:
    call_tasks()
    # When the broker dies, the worker is running some of these, holds the delayed one and some
    # others without having acknowledged them, and has not been sent the rest.
    due = time.time() + 1
    mark.apply_async((str(folder), "delayed", "restarted"), countdown=1)
    names = [f"task{n}" for n in range(12)]
    for name in names:
        mark.delay(str(folder), name, "restarted")
    await_file(folder / "task0.begun")
    print("tasks are pending")
    input()
    (folder / "restarted").touch()
    for name in names:
        await_file(folder / name)
    assert float(await_file(folder / "delayed")) >= due
    # A caller's results come by a queue that goes with the broker, so a new caller takes over.
    subprocess.run([sys.executable, __file__], check=True)
    print("done")


if len(sys.argv) > 1:
    main(pathlib.Path(sys.argv[1]))
else:
    call_tasks()
