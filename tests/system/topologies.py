"""Networks of real gateways that several tests use."""

import contextlib
import heapq
import os
import select
import socket
import threading
import time

import pytest

import native
from testbed import wait_for, wait_until_linked

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="network namespaces need root")
ETH_P_ALL = 3


def report(what, value):
    """Prints a figure that the manual quotes."""
    print(f"\n[ MEASURED ] {what}: {value}")


class Triangle:
    """West and east have a link of their own, and one each to the global, all through proxies."""

    def __init__(self, world, direct_ms=0, via_ms=0, **settings):
        self.hub = world.gateway("global", is_global=True, **settings)
        self.east, self.west = (world.prepare(region, **settings) for region in ("east", "west"))
        self.direct = world.wire(self.west, self.east)
        self.spokes = [world.wire(region, self.hub) for region in (self.west, self.east)]
        self.set_delays(direct_ms, via_ms)
        self.east.start()
        self.west.start()
        for a, b in (self.west, self.east), (self.west, self.hub), (self.east, self.hub):
            wait_until_linked(a, b)

    def set_delays(self, direct_ms, via_ms):
        self.direct.rtt_ms = direct_ms
        for spoke in self.spokes:
            spoke.rtt_ms = via_ms / 2


class Tracer:
    """Finds the path that frames take from the trail that they reach their subscriber with."""

    def __init__(self, source, destination):
        cleanup = source.world.cleanup
        self.source = source
        self.publisher = cleanup.enter_context(native.Client(source))
        self.subscriber = cleanup.enter_context(native.Client(destination)).subscribe(b"trace")
        self.delay_ms = None

    def trail(self):
        began = time.monotonic()
        self.publisher.publish(b"trace", b"", flags=native.TRACED)
        kind, _, frame = self.subscriber.read_record()
        self.delay_ms = 1000 * (time.monotonic() - began)
        assert kind == native.DELIVER
        return native.trail_in(frame)

    def wait_for(self, *path):
        """Returns how many seconds that took."""
        began, names = time.monotonic(), [hop.node for hop in (self.source, *path)]
        wait_for(lambda: self.trail() == names, f"the trail {names}")
        return round(time.monotonic() - began, 2)


@contextlib.contextmanager
def delay_line(world, name, ends, rtt_ms):
    """A cable between two (host, address) ends that holds each Ethernet frame back."""
    middle, taps = world.host(name), []
    for side, (host, address) in enumerate(ends):
        host.connect(name, address, middle, f"side{side}", None)
        host.run(f"ethtool -K {name} tx off")
        with middle.entered():
            taps.append(socket.socket(socket.AF_PACKET, socket.SOCK_RAW))
        taps[-1].bind((f"side{side}", ETH_P_ALL))
    is_over = threading.Event()

    def carry():
        held = []
        while not is_over.is_set():
            wait_s = max(held[0][0] - time.monotonic(), 0) if held else 0.1
            for tap in select.select(taps, [], [], wait_s)[0]:
                frame, (_, _, kind, *_) = tap.recvfrom(1 << 16)
                if kind != socket.PACKET_OUTGOING:
                    due = time.monotonic() + rtt_ms / 2000
                    heapq.heappush(held, (due, 1 - taps.index(tap), frame))
            while held and held[0][0] <= time.monotonic():
                _, side, frame = heapq.heappop(held)
                taps[side].send(frame)

    thread = threading.Thread(target=carry)
    thread.start()
    with taps[0], taps[1]:
        try:
            yield
        finally:
            is_over.set()
            thread.join()
