"""Clients that are given both gateways of a region, while one of them drains."""

import json
import subprocess
import threading

import pytest

import native
from test_drain import UNHURRIED, back_up, ends_in_good_order
from testbed import BUILD, wait_for, wait_until_linked


class Region:
    """East's two gateways, and west."""

    def __init__(self, world, over="socket", **settings):
        self.world, self.over = world, over
        self.west = world.gateway("west", **settings)
        self.gateways, peers = [], [self.west.address]
        for name in "a", "b":
            own = {"agentname": name, "client_port": world.free_port(), "redial_max_ms": 100}
            own["regional_peers"] = ",".join(peers)
            self.gateways.append(world.gateway("east", **own, **UNHURRIED, **settings))
            peers.append(self.gateways[-1].address)
        self.wait_for_links()

    def wait_for_links(self):
        wait_until_linked(*self.gateways)
        for gateway in self.gateways:
            wait_until_linked(gateway, self.west)

    def client(self, *arguments, **options):
        if self.over == "socket":
            first, second = (gateway.socket for gateway in self.gateways)
            flags = ["--socket", first]
        else:
            first, second = (f"127.0.0.1:{each.settings['client_port']}" for each in self.gateways)
            files = self.world.credentials("east", "app")
            flags = ["--connect", first]
            flags += [f"--{key.replace('_', '-')}={path}" for key, path in files.items()]
        command = [BUILD / "trunkline", *flags, "--fallback", second, *arguments]
        return self.world.spawn(arguments[0], *command, **options)

    def publisher(self):
        publisher = self.client("pub", "t", stdin=subprocess.PIPE, bufsize=0)
        self.world.cleanup.enter_context(publisher.child.stdin)
        return publisher


class Counting:
    """Feeds a `pub` with numbered lines, as fast as it takes them."""

    def __init__(self, publisher):
        self.publisher, self.count, self.is_over = publisher, 0, False
        self.thread = threading.Thread(target=self.write, daemon=True)
        self.thread.start()

    def write(self):
        with self.publisher.child.stdin as lines:
            while not self.is_over:
                lines.write(b"".join(b"%d\n" % (self.count + i) for i in range(100)))
                self.count += 100

    def finish(self):
        self.is_over = True
        self.thread.join()
        self.publisher.output()
        return list(range(self.count))


def wait_for_publishing(gateway):
    gateway.wait_for_metric("frames_total", 1000, stage="published")


def wait_for_line(subscriber, line):
    wait_for(lambda: line in subscriber.out_path.read_bytes()[-1000:], f"{line} to arrive")


@pytest.mark.parametrize("over", ["socket", "tcp"])
def test_a_publisher_moves_there_and_back_and_each_frame_arrives_once_in_order(world, over):
    region = Region(world, over)
    subscriber = region.west.subscribe("t")
    counting = Counting(region.publisher())
    for gateway in region.gateways:
        wait_for_publishing(gateway)
        gateway.drain()
        ends_in_good_order(gateway)
        gateway.start()
        region.wait_for_links()
    wait_for_publishing(region.gateways[0])
    sent = counting.finish()
    wait_for_line(subscriber, b"\n%d\n" % sent[-1])
    assert [*map(int, subscriber.out_path.read_bytes().split())] == sent
    assert "gap" not in subscriber.log()


@pytest.mark.parametrize("over", ["socket", "tcp"])
def test_a_publisher_that_sleeps_through_the_drain_loses_nothing(world, over):
    region = Region(world, over)
    subscriber, publisher = region.west.subscribe("t", "--count", 2), region.publisher()
    publisher.child.stdin.write(b"before\n")
    wait_for_line(subscriber, b"before")
    region.gateways[0].drain()
    ends_in_good_order(region.gateways[0])
    publisher.child.stdin.write(b"after\n")
    publisher.child.stdin.close()
    publisher.output()
    assert subscriber.output() == b"before\nafter\n"


def back_up_in_the_flow(publisher, destination):
    """Publishes until flushed frames wait in the flow, for selectors that are slow to match."""
    costly = destination.world.cleanup.enter_context(native.Client(destination))
    for number in range(1, 301):
        selector = b" OR ".join(b"n + 0 > %d" % (number + term) for term in range(100))
        costly.socket.sendall(native.record(native.SUBSCRIBE, number, native.terms(b"t", selector)))
    assert {costly.read_record()[0] for _ in range(300)} == {native.DONE}
    bodies = []
    while len(bodies) < destination.metric("flow_frames_total", direction="received") + 2000:
        for _ in range(200):
            bodies.append(b"%05d" % len(bodies))
            publisher.publish(b"t", bodies[-1], key=1)
        publisher.flush()
    return bodies


@pytest.mark.parametrize("delay", [back_up, back_up_in_the_flow])
@pytest.mark.parametrize("place", ["west", "the_next_gateway"])
def test_a_moved_publisher_does_not_overtake_what_waits_for_a_subscriber(world, place, delay):
    region = Region(world, subscriber_buffer_bytes="1MiB")
    first, second = region.gateways
    home = region.west if place == "west" else second
    with native.Client(home).subscribe(b"t") as subscriber:
        with native.Client(first) as publisher:
            bodies = delay(publisher, home)
            first.drain()
            assert publisher.read_record()[0] == native.LEAVE
        ends_in_good_order(first)
        with native.Client(second) as publisher:
            publisher.publish(b"t", b"moved", key=1)
            second.wait_for_metric("frames_total", stage="published")
            received = subscriber.receive(len(bodies) + 1)
    assert [body[:5] for body in received] == [body[:5] for body in bodies] + [b"moved"]


def test_what_a_drained_gateway_left_holds_up_no_other_topic(world):
    region = Region(world, subscriber_buffer_bytes="1MiB", subscriber_stall_ms=600_000, workers=2)
    first, second = region.gateways
    with native.Client(region.west).subscribe(b"t"):
        with native.Client(region.west).subscribe(b"other") as on_the_other_worker:
            with native.Client(first) as publisher:
                back_up(publisher, region.west)
                first.drain()
                assert publisher.read_record()[0] == native.LEAVE
            ends_in_good_order(first)
            with native.Client(second) as publisher:
                publisher.publish(b"other", b"passes", key=1)
                assert on_the_other_worker.receive(1) == [b"passes"]


@pytest.mark.parametrize("over", ["socket", "tcp"])
def test_a_subscriber_that_moves_is_told_where_the_gap_is(world, over):
    region = Region(world, over)
    first, second = region.gateways
    subscriber = region.client("sub", "t", "--json")
    subscriber.wait_for_log("subscribed to")
    with native.Client(region.west) as publisher:
        count = 0

        def publish():
            nonlocal count
            publisher.publish(b"t", b"%d" % count, flags=native.TEXT)
            publisher.flush()
            count += 1

        publish()
        before_the_signal = count
        first.drain()
        while "gap" not in subscriber.log():
            publish()
        publish()
    ends_in_good_order(first)
    wait_for_line(subscriber, b'"%d"' % (count - 1))
    events = [json.loads(line) for line in subscriber.out_path.read_text().splitlines()]
    (at,) = (index for index, event in enumerate(events) if event["type"] == "gap")
    gap = events.pop(at)
    assert (gap["cause"], gap["reason"]) == ("reconnected", "the gateway is stopping")
    numbers = [int(event["text"]) for event in events]
    assert at >= before_the_signal and numbers == [*range(at), *range(numbers[at], count)]


def test_an_agent_moves_and_a_new_client_passes_a_gateway_that_is_gone(world):
    region = Region(world)
    first, second = region.gateways
    region.client("serve", "app").wait_for_log("serving as")
    first.drain()
    ends_in_good_order(first)
    wait_for(lambda: second.status()["agents"], "the agent to attach again")
    assert region.client("rpc", "east_app", "echo", "moved").output() == b"moved\n"
    second.stop()
    nowhere = region.client("status")
    assert nowhere.wait() == 1
    assert str(first.socket) in nowhere.log() and str(second.socket) in nowhere.log()
