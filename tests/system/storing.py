"""What the tests of the store share."""

import json
import signal

from testbed import wait_for

# Every stage of an outage passes in about a second.
QUICK = {"unreachable_after_ms": 100, "dataplane_session_wait_sec": 1, "redial_max_ms": 100}


def lines(first, end):
    return b"".join(b"%d\n" % number for number in range(first, end))


def holdings(gateway):
    result = gateway.cli("store", "list", "--json")
    assert result.returncode == 0, result.stderr
    return {held["name"]: held for held in json.loads(result.stdout)["held"]}


def frames_held(gateway):
    return {name: held["frames"] for name, held in holdings(gateway).items()}


def make_durable(gateway, topic, name, *flags):
    reader = gateway.subscribe(topic, "--durable", name, *flags)
    reader.signal(signal.SIGTERM)
    assert reader.output() == b""


def read_durable(gateway, topic, name, count, *flags):
    return gateway.subscribe(topic, "--durable", name, "--count", count, *flags).output()


def wait_for_warning(gateway, text):
    wait_for(lambda: text in gateway.health()[1], f"{text!r} in {gateway.node}'s health")


def events_in(output):
    return [json.loads(line) for line in output.splitlines()]
