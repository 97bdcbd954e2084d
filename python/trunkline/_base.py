"""What the blocking classes and those for asyncio share."""

import enum
import os
from typing import TypeAlias

from ._core import Message
from .values import BrowseEnd, Call, Destination, Gap, Gateway, Kind, Options, Subscription

Event: TypeAlias = Message | Gap | Call | BrowseEnd
Result: TypeAlias = tuple[bytes, int, str, int]

NO_CALLS = "this agent answers no calls"
NO_ROOM = "cannot publish: the gateway did not take the frame in time"


class Outcome(enum.IntEnum):
    DONE = 0
    DONE_WITH_EARLIER = 1
    RELEASED = 2
    REJECTED = 3


def options_tuple(gateway: Gateway) -> tuple[object, ...]:
    given = gateway if isinstance(gateway, Options) else Options(socket_path=gateway or "")
    if isinstance(given.fallbacks, str):
        raise TypeError("fallbacks must be a list, even of one")
    files = given.tls_ca, given.tls_cert, given.tls_key, given.tls_crl
    return (
        *map(os.fsencode, (given.socket_path, given.address, *files)),
        # A path needs a slash to be told from an address, and pathlib drops a leading "./".
        tuple(
            os.fsencode(other if isinstance(other, str) else os.path.join(".", other))
            for other in given.fallbacks
        ),
        given.connect_timeout,
        given.reconnect_timeout,
        given.receive_queue_bytes,
        given.shared_memory,
    )


def checked_prefetch(prefetch: int) -> int:
    """The C interface would take 0 for the default."""
    if prefetch < 1:
        raise ValueError("a prefetch must be 1 to 65,535")
    return prefetch


def subscription_in(result: Result) -> Subscription:
    nodes, number, name, kind = result
    unconfirmed = tuple(nodes.decode().split(",")) if nodes else ()
    return Subscription(number, Destination(name, Kind(kind)), unconfirmed)
