"""STOMP and WebSocket framing by hand, for tests that must misbehave or control each read."""

import socket
import ssl
import struct
from dataclasses import dataclass

from testbed import PATIENCE_S

CONTINUATION, TEXT, BINARY, CLOSE, PING, PONG = 0, 1, 2, 8, 9, 10


def connect(port, tls=None, receive_buffer=None):
    """`tls` is an SSLContext."""
    plain = socket.socket()
    if receive_buffer:
        plain.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    plain.settimeout(PATIENCE_S)
    plain.connect(("127.0.0.1", port))
    return tls.wrap_socket(plain, server_hostname="localhost") if tls else plain


def trusting(authority, credentials=None):
    context = ssl.create_default_context(cafile=authority)
    if credentials:
        context.load_cert_chain(credentials["tls_cert"], credentials["tls_key"])
    return context


def frame(command, headers=(), body=b""):
    """Headers go as they are given, without escapes."""
    lines = [command, *(f"{name}:{value}" for name, value in dict(headers).items())]
    return "\n".join(lines).encode() + b"\n\n" + body + b"\0"


@dataclass
class Frame:
    command: str
    headers: dict
    body: bytes


class RawWebSocket:
    def __init__(self, connection, path="/", headers=()):
        self.socket, self.file = connection, connection.makefile("rb")
        fields = {
            "Host": "localhost",
            "Upgrade": "websocket",
            "Connection": "Upgrade",
            "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
            "Sec-WebSocket-Version": 13,
            **dict(headers),
        }
        lines = [f"GET {path} HTTP/1.1", *(f"{name}: {value}" for name, value in fields.items())]
        self.socket.sendall("\r\n".join([*lines, "", ""]).encode())
        self.status = int(self.file.readline().split()[1])
        self.response = b"".join(iter(self.file.readline, b"\r\n")).decode()
        self.reason = self.file.read().decode() if self.status != 101 else ""

    def send(self, opcode, payload, is_final=True, claimed_size=None):
        size = claimed_size or len(payload)
        if size < 126:
            length = bytes([0x80 | size])
        else:
            length = struct.pack(*((">BH", 0xFE) if size < 1 << 16 else (">BQ", 0xFF)), size)
        self.socket.sendall(bytes([is_final << 7 | opcode]) + length + bytes(4) + payload)

    def receive(self):
        first, size = self.file.read(2)
        if size >= 126:
            size = int.from_bytes(self.file.read(2 if size == 126 else 8), "big")
        return first & 0xF, self.file.read(size)

    def read_to_close(self):
        """The close frame's status and reason."""
        while (message := self.receive())[0] != CLOSE:
            pass
        return int.from_bytes(message[1][:2], "big"), message[1][2:].decode()


class RawStomp:
    """On a socket or a RawWebSocket. Headers are left as they come, with their escapes."""

    def __init__(self, connection):
        self.connection, self.unread = connection, bytearray()
        self.is_websocket = isinstance(connection, RawWebSocket)

    def write(self, data):
        if self.is_websocket:
            self.connection.send(BINARY, data)
        else:
            self.connection.sendall(data)

    def fill(self):
        """False at the end."""
        if self.is_websocket:
            opcode, data = self.connection.receive()
            self.unread += data if opcode in (TEXT, BINARY) else b""
            return opcode != CLOSE
        data = self.connection.recv(1 << 20)
        self.unread += data
        return bool(data)

    def take_through(self, mark, start=0):
        while (end := self.unread.find(mark, start)) < 0:
            start = max(start, len(self.unread) - 1)
            assert self.fill(), f"closed after {self.unread[:200]}"
        taken = bytes(self.unread[:end])
        del self.unread[: end + len(mark)]
        return taken

    def read(self):
        while not (head := self.take_through(b"\n\n").lstrip(b"\n")):
            pass
        command, *lines = head.decode().split("\n")
        headers = dict(line.split(":", 1) for line in reversed(lines))
        return Frame(
            command, headers, self.take_through(b"\0", int(headers.get("content-length", 0)))
        )

    def ask(self, command, headers=(), body=b""):
        self.write(frame(command, {"receipt": "r", **dict(headers)}, body))
        return self.read()

    def must(self, command, headers=(), body=b""):
        answer = self.ask(command, headers, body)
        assert answer.command in ("RECEIPT", "CONNECTED"), answer
        return answer

    def log_in(self, version="1.2", headers=()):
        self.connected = self.must("CONNECT", {"accept-version": version, **dict(headers)})
        return self

    def subscribe(self, topic, headers=()):
        return self.must(
            "SUBSCRIBE", {"id": topic, "destination": f"/topic/{topic}", **dict(headers)}
        )

    def send(self, topic, body=b"", headers=()):
        return self.must("SEND", {"destination": f"/topic/{topic}", **dict(headers)}, body)

    def read_to_farewell(self):
        """The text of the ERROR after which the gateway closes."""
        while (last := self.read()).command != "ERROR":
            pass
        while self.fill():
            pass
        assert not self.unread.strip(b"\n")
        return last.body.decode()


def stomp_at(gateway, version="1.2", headers=(), **options):
    return RawStomp(connect(gateway.settings["stomp_port"], **options)).log_in(version, headers)
