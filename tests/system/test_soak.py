"""A minute of `./dev soak`, and proof that its checker can fail."""

import pytest

from sanitizers import IS_SANITIZED
from soak.checker import Checker, Episode
from soak.journals import Publication, Reception
from soak.run import HEAP_GROWTH_MIB_MAX, Soak
from topologies import report

QUARANTINE_MIB = 256 if IS_SANITIZED else 0  # ASan holds back this much of what was freed.


@pytest.mark.parametrize("transport, seed", [("uring", 1), ("dpdk", 2)])
def test_a_minute_of_faults_breaks_no_promise(world, transport, seed):
    tally = Soak(world, seed, transport).run(1, HEAP_GROWTH_MIB_MAX + QUARANTINE_MIB)
    report("the soak", tally)
    assert tally["frames received"] > tally["frames published"] > 0


def broken(heard, flush="ok", outage_s=0, heard_elsewhere=(), durable="", **faults):
    """West publishes frames 0 to 11. East gets `heard` in place of 4 and 8, which share a key."""
    publications = {0: Publication(0, "west")}
    for line in "publishing 12 2", f"flush 12 3 {flush}":
        publications[0].take(line)
    publications[0].received.update(heard_elsewhere)
    reception = Reception("east's", "east", publications, durable=durable)
    reception.owed_until = 20
    for event in ["subscribed 0", 0, 1, 2, 3, 5, 6, 7, 9, 10, 11, *heard]:
        reception.take(event if isinstance(event, str) else f"frame 0 {event}")
    apart = {frozenset({"west", "east"})} if outage_s else set()
    episode = Episode(1, 2, 2 + (outage_s or 1), apart=apart, **faults)
    return "\n".join(Checker([episode], publications, [reception]).broken)


SHED = "gap 3 shed west"


@pytest.mark.parametrize(
    "heard, history, complaint",
    [
        ([8], {}, "missed frame 4"),
        ([4], {}, "missed frame 8"),
        ([4, 4, 8], {}, "frame 4 of publisher 0 twice"),
        ([8, 4], {}, "frame 4 of publisher 0 out of order"),
        ([4, "corrupt 0 8"], {}, "corrupt"),
        ([SHED, 8], {"outage_s": 1}, "while both gateways ran"),
        ([SHED, 8], {"drained": {"west"}}, "while both gateways ran"),
        ([SHED, 8], {"crashed": {"relay"}}, "while both gateways ran"),
        ([SHED, 8], {"outage_s": 90, "flush": "held"}, "while both gateways ran"),
        (["gap 3 origin_lost west", 8], {"crashed": {"west"}}, "though its flush succeeded"),
        ([8], {"crashed": {"east"}}, "was not told"),
        ([8, "gap 3 reconnected "], {"crashed": {"east"}}, "was not told"),
        (["gap 3 shed north", 8], {"crashed": {"east"}}, "was not told"),
        (["gap 3 reconnected ", 8], {"crashed": {"east"}, "durable": "d"}, "missed frame 4"),
        (
            [8],
            {"crashed": {"west"}, "flush": "disconnected", "heard_elsewhere": [4]},
            "was not told",
        ),
        ([4, SHED, 8], {}, "a gap without cause"),
        ([4, 8], {"flush": "failed", "drained": {"east"}}, "failed without cause"),
    ],
)
def test_the_checker_finds_a_broken_promise(heard, history, complaint):
    assert complaint in broken(heard, **history)


@pytest.mark.parametrize(
    "heard, history",
    [
        ([4, 8], {}),
        ([4, 8], {"outage_s": 3, "flush": "held"}),
        ([4, "again 0 4", 8], {"crashed": {"east"}, "durable": "d"}),
        (["gap 3 reconnected ", 8], {"crashed": {"east"}}),
        ([8], {"crashed": {"west"}, "flush": "disconnected"}),
    ],
)
def test_the_checker_allows_what_the_promises_do(heard, history):
    assert not broken(heard, **history)
