"""What a message can hold, and what is refused."""

import array
import copy
import inspect
import math
import pickle
import re
import tracemalloc

import numpy
import pytest

import tandem
from support import PATIENCE, ROOT, payloads


@pytest.fixture
def sub(client):
    return client.subscribe("#", queue_bytes=32 << 20)


def test_any_buffer_is_sent_as_its_bytes_in_c_order(client, sub):
    grid = numpy.arange(24.0).reshape(4, 6)
    arrays = [
        grid, grid.T, grid[::-2, 1::2], numpy.zeros((0, 3)), numpy.float32(1.5),
        numpy.array(["2020-01-01"], "datetime64[s]"), numpy.ones(2, [("Odd", "i4")]),
        numpy.arange(500_000), memoryview(b"abcdef")[::2], array.array("i", [1, 2]),
    ]
    for one in arrays:
        client.publish("t", one)
    client.publish_batch(("t", one) for one in arrays)
    assert payloads(sub, 2 * len(arrays)) == 2 * [one.tobytes() for one in arrays]


def test_a_buffer_is_its_owners_again_after_publish(client, sub):
    for _ in "the first use waits", "the second does not":
        buffer = bytearray(b"before")
        client.publish("t", buffer)
        buffer.clear()
        assert payloads(sub, 1) == [b"before"]


def test_every_field_crosses(client, sub):
    sent = tandem.Message(
        "t/é", b"\x00\xff", attributes={"größe": "\x00", "": ""}, content_type="a/b",
        content_encoding="gzip", reply_to="r", correlation_id="c", expiry=600.0, ordering_key="k",
        priority=7, transient=True, extra=(b"x", b""), framing=tandem.Framing.SPACED,
    )
    client.publish_message(sent)
    got = sub.receive(PATIENCE)
    assert pickle.loads(pickle.dumps(got)) == copy.copy(got) == got
    for name in inspect.signature(tandem.Message).parameters:
        assert getattr(got, name) == getattr(sent, name), name


def test_received_messages_share_no_attributes(client, sub):
    client.publish_batch([("t", b"")] * 2)
    first, second = sub.receive(PATIENCE), sub.receive(PATIENCE)
    first.attributes["seen"] = "yes"
    assert (first.attributes, second.attributes) == ({"seen": "yes"}, {})


def test_a_header_that_is_not_utf8_keeps_its_bytes(client, sub):
    client.publish("t", b"", correlation_id="raw\udcff")
    assert sub.receive(PATIENCE).correlation_id.encode(errors="surrogateescape") == b"raw\xff"


def test_text_and_json(client, sub):
    client.publish_text("t", "1,08 €")
    client.publish_json("t", {"é": [1, None]})
    client.publish("t", b"\xff")
    text, value, neither = (sub.receive(PATIENCE) for _ in range(3))
    assert (text.text(), text.content_type) == ("1,08 €", "text/plain; charset=utf-8")
    assert (value.json(), value.content_type) == ({"é": [1, None]}, "application/json")
    for decode in neither.text, neither.json, neither.unpickle:
        with pytest.raises(tandem.DecodeError, match="on 't'"):
            decode()


unpickled = []


def note_unpickling():
    unpickled.append(True)
    return "made"


class Watched:
    def __reduce__(self):
        return note_unpickling, ()


def test_a_pickle_is_decoded_only_when_the_receiver_asks(client, sub):
    client.publish_pickle("t", Watched())
    message = sub.receive(PATIENCE)
    assert "on 't'" in repr(message) and not unpickled
    assert message.unpickle() == "made" and unpickled


def test_bad_input_is_refused_by_name(client, sub):
    async def coroutine(message):
        pass

    invalid = tandem.InvalidError
    for kind, cause, call in [
        (TypeError, "publish_text", lambda: client.publish("t", "text")),
        (TypeError, "payload", lambda: client.publish("t", 5)),
        (TypeError, "topic", lambda: client.publish(b"t", b"")),
        (TypeError, "publish_pickle", lambda: client.publish("t", numpy.array([None]))),
        (TypeError, "value", lambda: client.publish("t", b"", attributes={"a": 1})),
        (TypeError, "expiry", lambda: client.publish("t", b"", expiry="1s")),
        (TypeError, "expirey", lambda: client.publish("t", b"", expirey=1)),
        (TypeError, "tuple", lambda: client.publish_batch([b"t"])),
        (TypeError, "bytes", lambda: client.subscribe(b"t")),
        (TypeError, "callable", lambda: client.subscribe("t", 5)),
        (TypeError, "tandem.aio", lambda: client.subscribe("t", coroutine)),
        (TypeError, "each process", lambda: pickle.dumps(client)),
        (ValueError, "priority", lambda: client.publish("t", b"", priority=256)),
        (invalid, "priority", lambda: client.publish_confirmed("t", b"", priority=10)),
        (invalid, "expiry", lambda: client.publish("t", b"", expiry=-1)),
        (invalid, "JSON", lambda: client.publish_json("t", math.nan)),
        (invalid, "#", lambda: client.subscribe("a/#/b")),
        (invalid, "filter", lambda: client.subscribe([])),
        (invalid, "oldest", lambda: client.subscribe("t", overflow="oldest")),
        (invalid, "queue_bytes", lambda: client.subscribe("t", queue_bytes="1MB")),
        (invalid, "text", lambda: client.subscribe("\udcff")),
        (invalid, "not a number", lambda: sub.receive(math.nan)),
        (invalid, "limit", lambda: sub.receive_batch(0)),
        (invalid, "not a request", lambda: client.reply(tandem.Message("t"), b"")),
        (invalid, "nowhere", lambda: tandem.connect("nowhere")),
    ]:
        with pytest.raises(kind, match=cause):
            call()
    client.publish("t", b"the first to be sent")
    assert payloads(sub, 1) == [b"the first to be sent"]


def test_crossing_leaks_no_objects(client, sub):
    def exchange():
        for i in range(500):
            client.publish(f"t/{i % 2}", bytearray(10), attributes={"n": str(i)}, extra=[b"x"])
            sub.receive(PATIENCE)
            with pytest.raises(TypeError):
                client.publish_batch([("t", bytearray(10)), None])

    tracemalloc.start()
    try:
        exchange()
        before = tracemalloc.get_traced_memory()[0]
        exchange()
        assert tracemalloc.get_traced_memory()[0] - before < 500 * 16  # No object is smaller.
    finally:
        tracemalloc.stop()


def test_each_status_in_the_header_has_the_exception_of_its_name():
    header = (ROOT / "cmd" / "libtandem" / "tandem.h").read_text()
    statuses = re.findall(r"TANDEM_(\w+) = (\d+)", header[:header.index("} tandem_status")])
    renamed = {"FAILED": "", "BAD_HANDLE": "CLOSED", "FORKED": "FORK"}
    assert len(statuses) > 20
    for name, number in statuses:
        if name not in ("OK", "PENDING"):
            error = tandem._errors.make_error(int(number), "cause", False, 0, 0)
            wanted = renamed.get(name, name).title().replace("_", "") + "Error"
            assert type(pickle.loads(pickle.dumps(error))) is getattr(tandem, wanted)


def test_both_clients_have_the_same_methods_and_all_are_documented():
    def methods(kind):
        found = inspect.getmembers(kind, inspect.isfunction)
        public = {name: method for name, method in found if not name.startswith("_")}
        assert all(method.__doc__ for method in public.values()), kind
        return {name: list(inspect.signature(one).parameters) for name, one in public.items()}

    for name in set(tandem.aio.__all__) - {"connect"}:
        assert methods(getattr(tandem, name)) == methods(getattr(tandem.aio, name))
