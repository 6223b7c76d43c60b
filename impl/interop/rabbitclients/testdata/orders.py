"""Uses RabbitMQ's extensions through pika: confirms, returns, dead letters and direct replies."""

import decimal
import os
from typing import Any, Dict, Tuple

import pika

connection = pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"]))


def receive(channel: Any, queue: str, auto_ack: bool = False) -> Tuple[Any, Any, bytes]:
    return next(channel.consume(queue, auto_ack=auto_ack))


def retry_after_a_delay() -> None:
    channel = connection.channel()
    channel.confirm_delivery()
    to_later = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "later"}
    back: Dict[str, Any] = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "orders"}
    channel.queue_declare("orders", durable=True, arguments=to_later)
    channel.queue_declare("later", durable=True, arguments={**back, "x-message-ttl": 20})
    headers = {"price": decimal.Decimal("9.95"), "lines": [{"count": 2}, None, True]}
    body = bytes(range(256)) * 1024
    persistent = pika.BasicProperties(headers=headers, delivery_mode=2)
    channel.basic_publish("", "orders", body, persistent)
    for _ in range(2):
        channel.basic_reject(receive(channel, "orders")[0].delivery_tag, requeue=False)
    method, properties, got = receive(channel, "orders")
    assert got == body and not method.redelivered
    assert {name: properties.headers[name] for name in headers} == headers
    deaths = [(d["queue"], d["reason"], d["count"]) for d in properties.headers["x-death"]]
    assert deaths == [("later", "expired", 2), ("orders", "rejected", 2)], deaths
    channel.basic_ack(method.delivery_tag)


def hear_of_mistakes() -> None:
    channel = connection.channel()
    channel.confirm_delivery()
    try:
        channel.basic_publish("amq.direct", "nobody", b"lost", mandatory=True)
        raise AssertionError("a message with no route was not returned")
    except pika.exceptions.UnroutableError as error:
        assert error.messages[0].body == b"lost"
    try:
        channel.queue_declare("orders")
        raise AssertionError("a queue was declared again with other settings")
    except pika.exceptions.ChannelClosedByBroker as error:
        assert error.reply_code == 406 and "inequivalent arg 'durable'" in error.reply_text


def call_and_reply() -> None:
    server, caller = connection.channel(), connection.channel()
    queue = server.queue_declare("", exclusive=True).method.queue
    replies = []
    caller.basic_consume("amq.rabbitmq.reply-to", lambda *m: replies.append(m[3]), auto_ack=True)
    caller.basic_publish("", queue, b"ping", pika.BasicProperties(reply_to="amq.rabbitmq.reply-to"))
    _, properties, body = receive(server, queue, auto_ack=True)
    server.basic_publish("", properties.reply_to, body.upper())
    while not replies:
        connection.process_data_events(None)
    assert replies == [b"PING"]


retry_after_a_delay()
hear_of_mistakes()
call_and_reply()
connection.close()
print("done")
