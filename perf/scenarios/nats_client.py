"""The roles of a NATS benchmark: python3 nats_client.py ROLE PORT [SECONDS].

The flood and its sink move large blocks and parse nothing, so the servers are the bottleneck.
"""

import json
import socket
import sys
import time
from typing import BinaryIO

BODY_BYTES = 16384


def connect(port: int, subject: str) -> tuple[socket.socket, BinaryIO]:
    connection = socket.create_connection(("127.0.0.1", port))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.sendall(f'CONNECT {{"verbose":false}}\r\nSUB {subject} 1\r\nPING\r\n'.encode())
    lines = connection.makefile("rb")
    while (line := lines.readline()) != b"PONG\r\n":
        if not line:
            raise ConnectionError("the server closed the connection")
    print("connected", file=sys.stderr, flush=True)
    return connection, lines


def read_message(connection: socket.socket, lines: BinaryIO) -> bytes:
    while not (line := lines.readline()).startswith(b"MSG"):
        if not line:
            raise ConnectionError("the server closed the connection")
        if line == b"PING\r\n":
            connection.sendall(b"PONG\r\n")
    return lines.read(int(line.split()[-1]) + 2)[:-2]


def publication(subject: bytes, body: bytes) -> bytes:
    return b"PUB %s %d\r\n%s\r\n" % (subject, len(body), body)


def flood(port: int) -> None:
    connection, _ = connect(port, "nothing")
    block = publication(b"load", bytes(BODY_BYTES)) * 16
    while True:
        connection.sendall(block)


def sink(port: int) -> None:
    connection, _ = connect(port, "load")
    block = bytearray(1 << 20)
    while connection.recv_into(block):
        pass
    raise ConnectionError("the server closed the connection")


def echo(port: int) -> None:
    connection, lines = connect(port, "request")
    while True:
        connection.sendall(publication(b"reply", read_message(connection, lines)))


def calls(port: int, seconds: float) -> None:
    connection, lines = connect(port, "reply")
    round_trips_ms = []
    end = time.monotonic() + seconds
    while (began := time.monotonic()) < end:
        connection.sendall(publication(b"request", bytes(64)))
        read_message(connection, lines)
        round_trips_ms.append(1000 * (time.monotonic() - began))
        time.sleep(0.01)
    print(json.dumps({"round_trips_ms": round_trips_ms}))


if __name__ == "__main__":
    if sys.argv[1] == "calls":
        calls(int(sys.argv[2]), float(sys.argv[3]))
    else:
        {"flood": flood, "sink": sink, "echo": echo}[sys.argv[1]](int(sys.argv[2]))
