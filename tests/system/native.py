"""The client protocol by hand, for tests that must misbehave or control each read."""

import contextlib
import socket
import ssl
import struct
import threading

from testbed import PATIENCE_S

HELLO, PUBLISH, FLUSH, SUBSCRIBE, UNSUBSCRIBE = 1, 2, 3, 4, 5
STATUS, ATTACH, CALL, ANSWER, RELOAD = 6, 9, 10, 11, 32
LEAVE, FAREWELL = 12, 13
WELCOME, DONE, ERROR, DELIVER, GAP, INCOMING = 64, 65, 66, 67, 68, 69
TEXT, TRACED, TELEMETRY = 1, 4, 8
RECORD = struct.Struct("<IIBBH")
FRAME = struct.Struct("<IiHHBBBB")


def record(kind, number=0, body=b"", flags=0):
    return RECORD.pack(len(body), number, kind, flags, 0) + body


def frame(topic, body, key=0, flags=0):
    head_bytes = FRAME.size + len(topic)
    return FRAME.pack(len(body), key, head_bytes, 0, len(topic), flags, 4, 0) + topic + body


def call(node, action, payload=b"", timeout_ms=0):
    return struct.pack("<IBBBB", timeout_ms, len(node), 0, len(action), 0) + node + action + payload


def terms(topic, selector=b"", pattern=b""):
    filters = b"".join(struct.pack("<H", len(text)) + text for text in (selector, pattern))
    return bytes([len(topic)]) + topic + filters


def trail_in(traced_frame):
    _, _, _, _, topic_bytes, *_ = FRAME.unpack_from(traced_frame)
    _, name_bytes, value_bytes = struct.unpack_from("<BBH", traced_frame, FRAME.size + topic_bytes)
    start = FRAME.size + topic_bytes + 4 + name_bytes
    return traced_frame[start:][:value_bytes].decode().split(",")


def bodies_in(frames):
    offset = 0
    while offset < len(frames):
        body_bytes, _, head_bytes, *_ = FRAME.unpack_from(frames, offset)
        start, offset = offset + head_bytes, offset + head_bytes + body_bytes
        yield frames[start:offset]


class Client:
    def __init__(self, gateway=None, connection=None, is_control=False):
        self.socket = connection or socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE_S)
        if gateway:
            self.socket.connect(str(gateway.socket))
        self.socket.sendall(record(HELLO, 1, b"trunkline", flags=is_control))
        self.greeting = self.read_record()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def read(self, count):
        data = bytearray()
        while len(data) < count:
            part = self.socket.recv(min(count - len(data), 1 << 20))
            assert part, "the gateway closed the connection"
            data += part
        return bytes(data)

    def read_record(self):
        size, number, kind, *_ = RECORD.unpack(self.read(RECORD.size))
        return kind, number, self.read(size)

    def request(self, kind, number, body=b"", flags=0):
        self.socket.sendall(record(kind, number, body, flags))
        return self.read_record()

    def subscribe(self, topic, number=1, drop=False, selector=b"", pattern=b""):
        answer = self.request(SUBSCRIBE, number, terms(topic, selector, pattern), flags=drop)
        assert answer == (DONE, number, b"")
        return self

    def publish(self, topic, body, key=0, flags=0):
        self.socket.sendall(record(PUBLISH, body=frame(topic, body, key, flags)))

    def flush(self, stored=False):
        assert self.request(FLUSH, 99, flags=stored) == (DONE, 99, b"")

    def receive(self, count):
        bodies = []
        while len(bodies) < count:
            kind, _, frames = self.read_record()
            assert kind == DELIVER, frames
            bodies += bodies_in(frames)
        return bodies


def over_tls(gateway, files, receive_buffer_bytes=None, is_control=False):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(files["tls_ca"])
    context.load_cert_chain(files["tls_cert"], files["tls_key"])
    plain = socket.socket()
    if receive_buffer_bytes:
        plain.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer_bytes)
    plain.connect(("127.0.0.1", gateway.settings["client_port"]))
    secure = context.wrap_socket(plain, server_hostname="localhost")
    return Client(connection=secure, is_control=is_control)


def publish_in_background(publisher, topic, bodies):
    """Closes the publisher once it has flushed, or has been cut off."""

    def publish():
        with publisher, contextlib.suppress(OSError):
            for body in bodies:
                publisher.publish(topic, body)
            publisher.flush()

    thread = threading.Thread(target=publish, daemon=True)
    thread.start()
    return thread


def is_closed_by_peer(connection):
    """Reads to the end. False if the connection stays open."""
    connection.settimeout(PATIENCE_S)
    try:
        while connection.recv(1 << 16):
            pass
    except socket.timeout:
        return False
    except ConnectionError:
        pass
    return True
