"""Clients that misuse the memory that they share with a worker."""

import contextlib
import mmap
import os
import random
import socket
import struct
import threading

import pytest

import native
from testbed import BUILD, PATIENCE_S, Load, run, wait_for

RINGS = 80
CURSORS_BYTES = 65536
WRITTEN, READ, BELL_FOR_READER, BELL_FOR_WRITER = 0, 128, 256, 384
TO_GATEWAY, TO_CLIENT = 0, 512


class RingClient(native.Client):
    def __init__(self, gateway):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE_S)
        self.socket.connect(str(gateway.socket))
        self.socket.sendall(native.record(native.HELLO, 1, b"trunkline\x01"))
        offer, (self.file,), *_ = socket.recv_fds(self.socket, native.RECORD.size, 1)
        _, self.ring_bytes, kind, *_ = native.RECORD.unpack(offer)
        assert kind == RINGS and self.read_record()[0] == native.WELCOME
        self.memory = mmap.mmap(self.file, 0)
        self.written = 0

    def __exit__(self, *_):
        self.memory.close()
        os.close(self.file)
        self.socket.close()

    def word(self, offset):
        return struct.unpack_from("<Q", self.memory, offset)[0]

    def set_word(self, offset, value):
        memoryview(self.memory).cast("Q")[offset // 8] = value

    def write(self, data):
        self.memory.seek(CURSORS_BYTES + self.written)
        self.written += self.memory.write(data)
        self.set_word(TO_GATEWAY + WRITTEN, self.written)

    def ring(self):
        self.socket.send(b"\0")

    def received(self):
        self.memory.seek(CURSORS_BYTES + self.ring_bytes)
        return self.memory.read(self.word(TO_CLIENT + WRITTEN))


def rings_mapped(gateway):
    with open(f"/proc/{gateway.process.child.pid}/maps") as maps:
        return len({line.split()[4] for line in maps if "trunkline-rings" in line})


def test_a_bell_is_rung_only_for_a_client_that_asked(world):
    gateway = world.gateway("east")
    with RingClient(gateway) as client:
        client.write(native.record(native.SUBSCRIBE, 1, native.terms(b"t")))
        client.ring()
        wait_for(client.received, "the confirmation")
        gateway.publish(b"first\n", "t")
        wait_for(lambda: client.received().endswith(b"first"), "the frame")

        client.set_word(TO_CLIENT + BELL_FOR_READER, 1)
        for body in (b"second", b"third"):
            gateway.publish(body + b"\n", "t")
            wait_for(lambda: client.received().endswith(body), "the frame")
        client.socket.shutdown(socket.SHUT_WR)
        assert b"".join(iter(lambda: client.socket.recv(99), b"")) == b"\0"


def test_what_a_client_wrote_before_it_died_arrives_and_its_memory_is_freed(world):
    gateway = world.gateway("east")
    with native.Client(gateway).subscribe(b"t") as subscriber:
        with RingClient(gateway) as client:
            whole = native.record(native.PUBLISH, body=native.frame(b"t", b"whole"))
            client.write(whole + whole[:-1])
            wait_for(lambda: rings_mapped(gateway) == 1, "the gateway to map the rings")
        wait_for(lambda: rings_mapped(gateway) == 0, "the rings to be unmapped")
        gateway.publish(b"next\n", "t")
        assert subscriber.receive(2) == [b"whole", b"next"]


def test_a_client_that_dies_with_its_answers_stuck_behind_a_full_ring_is_closed(world):
    gateway = world.gateway("east", client_ring_bytes="64KiB")
    with RingClient(gateway) as client:
        client.write(native.record(native.SUBSCRIBE, 1, native.terms(b"t"), flags=1))
        client.ring()
        wait_for(client.received, "the confirmation")
        gateway.publish(bytes(200_000), "t", "--whole")
        wait_for(lambda: len(client.received()) == client.ring_bytes, "a full ring")
        client.write(native.record(native.UNSUBSCRIBE, 1) * 2)
    wait_for(lambda: rings_mapped(gateway) == 0, "the rings to be unmapped")


def test_room_that_rang_no_bell_is_still_used(world):
    gateway = world.gateway("east", client_ring_bytes="64KiB")
    with RingClient(gateway) as client:
        client.write(native.record(native.SUBSCRIBE, 1, native.terms(b"t")))
        client.ring()
        wait_for(client.received, "the confirmation")
        gateway.publish(bytes(200_000), "t", "--whole")
        wait_for(lambda: client.word(TO_CLIENT + BELL_FOR_WRITER), "the worker to ask for a bell")
        client.set_word(TO_CLIENT + READ, 1000)
        wait_for(lambda: client.word(TO_CLIENT + WRITTEN) == client.ring_bytes + 1000, "more")


@pytest.mark.parametrize("cursor", [TO_GATEWAY + WRITTEN, TO_CLIENT + READ])
def test_a_cursor_outside_the_ring_ends_that_client(world, cursor):
    gateway = world.gateway("east", dataplane_session_wait_sec=1)
    with RingClient(gateway) as client:
        client.set_word(cursor, client.ring_bytes + 1)
        client.ring()
        assert native.is_closed_by_peer(client.socket)
        gateway.process.wait_for_log("a cursor points outside it")
    assert gateway.metric("clients_evicted_total", reason="malformed") == 1


def test_scribblers_harm_only_themselves(world):
    gateway = world.gateway("east", client_ring_bytes="64KiB")
    load = Load(gateway, gateway, rate=2000)
    chance = random.Random(1)
    frames = b"".join(
        native.record(native.PUBLISH, body=native.frame(b"junk", bytes(size)))
        for size in (10, 900, 5000) * 8
    )
    for attempt in range(60):
        with RingClient(gateway) as client, contextlib.suppress(ConnectionError):
            with pytest.raises(PermissionError):
                os.ftruncate(client.file, 0)
            client.write(native.record(native.SUBSCRIBE, 1, native.terms(b"junk")) + frames)
            client.ring()
            # While the worker reads: the records, then the cursors, then the pages themselves.
            for _ in range(300):
                start = (CURSORS_BYTES, 0, CURSORS_BYTES)[attempt % 3]
                client.memory[start + chance.randrange(1024)] = chance.randrange(256)
            if attempt % 3 == 2:
                client.memory.madvise(mmap.MADV_REMOVE)
            client.ring()
    load.finish()
    assert gateway.metric("clients_evicted_total", reason="malformed") > 0


def test_without_rings_the_socket_serves(world):
    gateway = world.gateway("east", client_ring_bytes=0)
    load = Load(gateway, gateway)
    load.wait_for_progress()
    assert rings_mapped(gateway) == 0
    load.finish()


def test_a_proxy_that_drops_the_descriptor_leaves_the_socket(world):
    gateway = world.gateway("east")

    def copy(source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_WR)

    def serve(listener):
        for _ in ("with rings", "without"):
            with listener.accept()[0] as near, socket.socket(socket.AF_UNIX) as far:
                far.connect(str(gateway.socket))
                back = threading.Thread(target=copy, args=(far, near), daemon=True)
                back.start()
                copy(near, far)
                back.join()

    path = world.dir / "proxy.sock"
    with socket.create_server(str(path), family=socket.AF_UNIX) as listener:
        threading.Thread(target=serve, args=(listener,), daemon=True).start()
        with native.Client(gateway).subscribe(b"t") as subscriber:
            result = run(BUILD / "trunkline", "--socket", path, "pub", "t", input=b"through\n")
            assert result.returncode == 0, result.stderr
            assert subscriber.receive(1) == [b"through"]
