"""A Celery application that knows of RabbitMQ and of no other broker."""

import os
import pathlib
import time

from celery import Celery

app = Celery("tasks", broker=os.environ["AMQP_URL"], backend="rpc://")
app.conf.update(
    broker_transport_options={"confirm_publish": True},
    result_persistent=True,
    task_acks_late=True,
    worker_prefetch_multiplier=2,
)


@app.task
def add(x: int, y: int) -> int:
    return x + y


@app.task
def divide(x: int, y: int) -> float:
    return x / y


@app.task
def clock() -> float:
    return time.time()


@app.task(ignore_result=True)
def mark(folder: str, name: str, after: str = "") -> None:
    """Makes a file that has the time, once another file exists."""
    pathlib.Path(folder, name + ".begun").touch()
    while not pathlib.Path(folder, after).exists():
        time.sleep(0.01)
    pathlib.Path(folder, name + ".part").write_text(str(time.time()))
    os.replace(pathlib.Path(folder, name + ".part"), pathlib.Path(folder, name))
