"""The least of Trunkline's and NATS's client protocols, so that one benchmark can drive both."""

from __future__ import annotations

import socket
import struct
from collections.abc import Iterator
from typing import BinaryIO, Protocol

from .gateway import Gateway
from .nats import NatsServer

RECORD = struct.Struct("<IIBBH")
FRAME = struct.Struct("<IiHHBBBB")
HELLO, PUBLISH, SUBSCRIBE, UNSUBSCRIBE, DONE, DELIVER = 1, 2, 4, 5, 65, 67


class Client(Protocol):
    socket: socket.socket

    def publication(self, topic: bytes, body: bytes) -> bytes:
        """The bytes that publish it."""

    def subscribe(self, topic: bytes) -> None:
        """Returns once the server has confirmed it."""

    def unsubscribe(self) -> None:
        """Ends the last subscription."""

    def bodies(self) -> Iterator[bytes]:
        """Until the connection ends."""


class TrunklineClient:
    def __init__(self, gateway: Gateway):
        self.socket = gateway.world.cleanup.enter_context(socket.socket(socket.AF_UNIX))
        self.socket.connect(str(gateway.socket))
        self.file: BinaryIO = gateway.world.cleanup.enter_context(self.socket.makefile("rb"))
        self.last_id = 0
        self.send(HELLO, 1, b"trunkline")
        kind, _, reason = self.read()
        assert kind == 64, reason

    def send(self, kind: int, number: int, body: bytes = b"", flags: int = 0) -> None:
        self.socket.sendall(RECORD.pack(len(body), number, kind, flags, 0) + body)

    def read(self) -> tuple[int, int, bytes]:
        if len(header := self.file.read(RECORD.size)) < RECORD.size:
            raise ConnectionResetError
        size, number, kind, _, _ = RECORD.unpack(header)
        return kind, number, self.file.read(size)

    def publication(self, topic: bytes, body: bytes) -> bytes:
        head = FRAME.pack(len(body), 0, FRAME.size + len(topic), 0, len(topic), 0, 4, 0) + topic
        return RECORD.pack(len(head) + len(body), 0, PUBLISH, 0, 0) + head + body

    def ask_to_subscribe(self, topic: bytes, selector: bytes = b"", drops: bool = False) -> None:
        self.last_id += 1
        terms = bytes([len(topic)]) + topic + struct.pack("<H", len(selector)) + selector + bytes(2)
        self.send(SUBSCRIBE, self.last_id, terms, drops)

    def subscribe(self, topic: bytes) -> None:
        self.ask_to_subscribe(topic)
        while self.read()[:2] != (DONE, self.last_id):
            pass

    def unsubscribe(self) -> None:
        self.send(UNSUBSCRIBE, self.last_id)

    def bodies(self) -> Iterator[bytes]:
        while True:
            kind, _, frames = self.read()
            assert kind == DELIVER, frames
            end = 0
            while end < len(frames):
                body_bytes, _, head_bytes, *_ = FRAME.unpack_from(frames, end)
                start, end = end + head_bytes, end + head_bytes + body_bytes
                yield frames[start:end]


class NatsClient:
    def __init__(self, server: NatsServer):
        connection = socket.create_connection(("127.0.0.1", server.port))
        self.socket = server.world.cleanup.enter_context(connection)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.file: BinaryIO = server.world.cleanup.enter_context(self.socket.makefile("rb"))
        self.last_id = 0
        self.socket.sendall(b'CONNECT {"verbose":false}\r\n')

    def read(self) -> tuple[bytes, bytes]:
        if not (line := self.file.readline()):
            raise ConnectionResetError
        if line == b"PING\r\n":
            self.socket.sendall(b"PONG\r\n")
        is_message = line.startswith(b"MSG")
        return line, self.file.read(int(line.split()[-1]) + 2)[:-2] if is_message else b""

    def publication(self, topic: bytes, body: bytes) -> bytes:
        return b"PUB %s %d\r\n%s\r\n" % (topic, len(body), body)

    def subscribe(self, topic: bytes) -> None:
        self.last_id += 1
        self.socket.sendall(b"SUB %s %d\r\nPING\r\n" % (topic, self.last_id))
        while self.read()[0] != b"PONG\r\n":
            pass

    def unsubscribe(self) -> None:
        self.socket.sendall(b"UNSUB %d\r\n" % self.last_id)

    def bodies(self) -> Iterator[bytes]:
        while True:
            line, body = self.read()
            if line.startswith(b"MSG"):
                yield body


def connect(server: Gateway | NatsServer) -> Client:
    if isinstance(server, Gateway):
        return TrunklineClient(server)
    return NatsClient(server)
