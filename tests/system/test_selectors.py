"""Subscriptions with selectors and body patterns."""

import json

import pytest

import native
from testbed import MIB, wait_for, wait_until_linked


def sent(gateway):
    return gateway.metric("flow_frames_total", direction="sent")


@pytest.mark.parametrize("workers", [1, 3])
def test_a_selector_runs_at_the_origin_and_sees_every_shard(bridge, workers):
    west, east, _ = bridge(workers=workers)
    high = east.subscribe("--selector", "n > 5 AND JMSPriority = 4", "--count", 4)
    named = east.subscribe("--selector", "s LIKE 'a_c'", "--count", 1)
    for n in range(10):
        west.publish(b"%d\n" % n, "--property", f"n:int={n}", "--key", n)
    west.publish(b"not a number\n", "--property", "n=7", "--property", "s=ac")
    west.publish(b"wide\n", "--property", "s=a\U0001f600c")
    assert sorted(high.output().split()) == [b"6", b"7", b"8", b"9"]
    assert named.output() == b"wide\n"
    assert sent(west) == 5


def test_a_body_pattern_filters_frames_of_any_size_and_comes_to_run_at_the_origin(bridge):
    west, east, _ = bridge()
    with native.Client(east).subscribe(b"t", pattern=rb"err(or)?=\d+") as subscriber:

        def stays_at_home():
            before = sent(west)
            west.publish(b"fine\n", "t")
            return sent(west) == before

        wait_for(stays_at_home, "the origin to compile the pattern")
        large = bytes(2 * MIB) + b"error=7"
        west.publish(b"err=x\nerr=1\n" + bytes(MIB) + b"\n" + large + b"\n", "t")
        assert subscriber.receive(2) == [b"err=1", large]


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["--selector", "n BETWEEN 1 OR 9"], b"column 13: expected AND"),
        (["--selector", "(" * 100 + "a" + ")" * 100], b"64"),
        (["--grep", r"(a)\1"], b"body pattern"),
    ],
    ids=["syntax", "depth", "pattern"],
)
def test_a_bad_filter_is_refused_with_the_cause_and_leaves_nothing(world, flags, cause):
    gateway = world.gateway("east")
    result = gateway.cli("sub", *flags)
    assert result.returncode == 1 and cause in result.stderr
    wait_for(lambda: gateway.status()["subscriptions"] == [], "the subscription to go")


def test_ten_thousand_selectors_reach_a_gateway_that_links_later(bridge):
    west, east, _ = bridge()
    west.stop()
    with native.Client(east) as subscriber:
        for first in range(1, 10_001, 1000):
            numbers = range(first, first + 1000)
            subscriber.socket.sendall(
                b"".join(
                    native.record(native.SUBSCRIBE, n, native.terms(b"t", b"s = 'x%d'" % n))
                    for n in numbers
                )
            )
            assert {subscriber.read_record()[:2] for _ in numbers} == {
                (native.DONE, n) for n in numbers
            }
        wait_until_linked(west.start(), east)
        for value in "x0", "x9999", "x1":
            west.publish(b"?\n", "t", "--property", f"s={value}")
        assert [subscriber.read_record()[:2] for _ in range(2)] == [
            (native.DELIVER, 9999),
            (native.DELIVER, 1),
        ]


def test_crescos_selector_gets_the_route_advertisements(bridge):
    west, _, _ = bridge(net_route_advertise_interval_sec=1)
    subscriber = west.subscribe("--selector", "cresco_msg_type='route_lsa'", "--count", 1)
    assert json.loads(subscriber.output())["node"] in ("east_gw", "west_gw")
