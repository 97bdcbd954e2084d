"""Every pair of protocols, both ways, through two gateways."""

import base64
import json
import random

import pytest

from edges import KEY, WebSocket, edge_gateway, jms_url, stream, stream_handshake
from jms import Message
from raw_stomp import PING, TEXT, RawStomp, RawWebSocket, connect, frame, stomp_at
from stomp_client import StompClient
from testbed import wait_for

TOPIC = "global.event"
TEXTS = ["plain", "größer 水 🚚", "ß🚚" * 60_000]  # The last spans buffers, in mid-character.
BLOBS = [b"\0\xff\n", random.Random(1).randbytes(700_000)]


class Native:
    def __init__(self, gateway, name, **_):
        self.gateway, self.name = gateway, name

    def subscribe(self):
        selector = f"stream_name = '{self.name}'"
        self.process = self.gateway.subscribe(TOPIC, "--json", "--selector", selector)
        self.taken = 0

    def send(self, body):
        flags = ["--property", f"stream_name={self.name}"]
        if isinstance(body, str):
            self.gateway.publish(body.encode(), *flags)
        else:
            self.gateway.publish(body, "--whole", *flags)

    def receive(self):
        path = self.process.out_path
        wait_for(lambda: path.read_bytes().count(b"\n") > self.taken, "the next frame")
        fields = json.loads(path.read_bytes().split(b"\n")[self.taken])
        self.taken += 1
        body = fields["text"] if "text" in fields else base64.b64decode(fields["base64"])
        return body, fields["properties"]


def stomp_content(body, headers):
    return body if "content-length" in headers else body.decode(), headers


class Stomp:
    def __init__(self, gateway, name, cleanup, **_):
        self.client, self.name = StompClient(gateway.settings["stomp_port"]), name
        cleanup.callback(self.client.close)

    def subscribe(self):
        self.client.subscribe(f"/topic/{TOPIC}", {"selector": f"stream_name = '{self.name}'"})

    def send(self, body):
        self.client.send(f"/topic/{TOPIC}", body, {"stream_name": self.name})

    def receive(self):
        message = self.client.receive()
        return stomp_content(message.body, message.headers)


class StompOverWebSocket(RawStomp):
    def __init__(self, gateway, name, cleanup, **_):
        url = f"ws://127.0.0.1:{gateway.settings['stomp_port']}/stomp"
        super().__init__(WebSocket(cleanup, url, subprotocols=["v10.stomp", "v12.stomp"]))
        assert self.connection.connection.subprotocol == "v12.stomp"
        self.name = name
        self.log_in()

    def write(self, data):
        self.connection.send(data)

    def fill(self):
        message = self.connection.receive()
        self.unread += message.encode() if isinstance(message, str) else message
        assert self.unread.endswith(b"\0"), "a message is one whole frame"
        return True

    def subscribe(self):
        super().subscribe(TOPIC, {"selector": f"stream_name = '{self.name}'"})

    def send(self, body):
        headers = {"destination": f"/topic/{TOPIC}", "stream_name": self.name}
        if isinstance(body, str):
            self.connection.send(frame("SEND", headers, body.encode()).decode())
        else:
            self.write(frame("SEND", {**headers, "content-length": len(body)}, body))

    def receive(self):
        message = self.read()
        return stomp_content(message.body, message.headers)


class Jms:
    def __init__(self, gateway, name, jms, **_):
        self.client, self.name = jms.connect(jms_url(gateway)), name

    def subscribe(self):
        self.subscriber = self.client.subscribe(TOPIC, f"stream_name = '{self.name}'")

    def send(self, body):
        self.client.send(TOPIC, Message(body, {"stream_name": self.name}))

    def receive(self):
        message = self.subscriber.receive()
        return message.body, message.properties


class Wsapi:
    def __init__(self, gateway, name, cleanup, **_):
        self.socket = stream(cleanup, gateway, stream_handshake(name, envelope="true"))

    def subscribe(self):
        """The handshake has done it."""

    def send(self, body):
        self.socket.send(body)
        assert self.receive()[0] == body, "a sender gets its own frames"

    def receive(self):
        message = self.socket.receive()
        if isinstance(message, str):
            return json.loads(message)["text"], json.loads(message)["properties"]
        end = 4 + int.from_bytes(message[:4], "big")
        return message[end:], json.loads(message[4:end])["properties"]


PROTOCOLS = [Native, Stomp, StompOverWebSocket, Jms, Wsapi]


@pytest.mark.parametrize("publishing", PROTOCOLS)
def test_frames_reach_every_protocol_with_their_kind(pair, jms, cleanup, topic, publishing):
    west, east = pair
    subscribers = [protocol(east, topic, jms=jms, cleanup=cleanup) for protocol in PROTOCOLS]
    for subscriber in subscribers:
        subscriber.subscribe()
    publisher = publishing(west, topic, jms=jms, cleanup=cleanup)
    for body in TEXTS + BLOBS:
        publisher.send(body)
        for subscriber in subscribers:
            received, properties = subscriber.receive()
            assert received == body, type(subscriber)
            assert properties["stream_name"] == topic


def test_jms_headers_are_stomp_headers(pair, jms, cleanup, topic):
    west, east = pair
    stomp = StompClient(east.settings["stomp_port"])
    cleanup.callback(stomp.close)
    stomp.subscribe(f"/topic/{topic}")
    client = jms.connect(jms_url(west))
    properties = {"n": {"short": -3}, "ratio": {"float": 0.1}, "ok": True}
    asked = Message("?", properties, "", 7, "c-1", f"topic://{topic}.replies", "question")
    (sent,) = client.send(topic, asked, ttl_ms=600_000, persistent=True)
    headers = stomp.receive().headers
    assert headers.items() >= {
        "n": "-3", "ratio": "0.1", "ok": "true", "priority": "7", "correlation-id": "c-1",
        "type": "question", "persistent": "true", "message-id": sent.id,
        "expires": str(sent.expiration), "timestamp": str(sent.timestamp),
    }.items()  # fmt: skip

    replies = client.subscribe(f"{topic}.replies", f"JMSCorrelationID = '{sent.id}'")
    back = {"correlation-id": headers["message-id"], "reply-to": "/topic/more", "n": "🚚"}
    stomp.send(headers["reply-to"], "!", back)
    assert replies.receive() == Message("!", {"n": "🚚"}, "", 4, sent.id, "topic://more")


def test_text_that_is_not_utf8_arrives_as_bytes(pair, jms, cleanup, topic):
    west, east = pair
    subscribers = [protocol(east, topic, jms=jms, cleanup=cleanup) for protocol in (Jms, Wsapi)]
    subscribers[0].subscribe()
    west.publish(b"caf\xe9", "--property", f"stream_name={topic}")
    assert [subscriber.receive()[0] for subscriber in subscribers] == [b"caf\xe9"] * 2


def test_every_protocol_is_told_of_a_gap(world, jms, cleanup):
    east = edge_gateway(world)
    west = world.gateway("west", regional_peers=east.address)
    bare = RawWebSocket(
        connect(east.settings["wsapi_port"]), "/api/dataplane", {"cresco_service_key": KEY}
    )
    bare.send(TEXT, b"stream_name = 's'")
    assert b"Listener Active" in bare.receive()[1]
    stomp, java, enveloped = stomp_at(east), Jms(east, "s", jms), Wsapi(east, "s", cleanup)
    stomp.subscribe(TOPIC, {"trunkline_gap_errors": "true"})
    java.subscribe()
    java.client.subscribe("Trunkline.Advisory.Gaps")
    west.wait_for_link(east)
    Native(west, "s").send("first")
    assert bare.receive() == (TEXT, b"first") and stomp.read().body == b"first"
    assert java.receive()[0] == enveloped.receive()[0] == "first"
    west.kill()
    wait_for(lambda: east.cli("forget", west.node).returncode == 0, "it to be out of reach")

    gap = "origin_lost,0,west_gw"
    assert bare.receive() == (PING, f"trunkline_gap:{gap}".encode())
    assert gap in stomp.read().body.decode()
    assert gap in wait_for(java.client.exceptions, "the exception")[0]
    Native(east, "s").send("next")
    assert stomp.read().headers["trunkline_gap"] == java.receive()[1]["trunkline_gap"] == gap
    assert enveloped.receive()[1]["cresco_gap"] == "0"
