"""Debian's Spring, alike on ActiveMQ and through two gateways."""

from pathlib import Path

from brokers import tcp
from testbed import run
from testbed.java import QUICK_START, java_command

SOURCE = Path(__file__).with_name("spring") / "Scenarios.java"


def test_templates_and_listener_containers_work_at_their_defaults(broker, topic):
    command = java_command(SOURCE, *QUICK_START)
    lines = run(*command, tcp(broker.near), tcp(broker.far), topic, text=True).stdout.splitlines()
    assert [line for line in lines if not line.startswith("passed ")] == []
    assert len(lines) == SOURCE.read_text().count('attempt("')
