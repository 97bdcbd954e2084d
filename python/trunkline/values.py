"""The plain values that calls take and give. Times are in seconds."""

import enum
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer
else:
    ReadableBuffer = bytes

Body: TypeAlias = str | ReadableBuffer
Path: TypeAlias = str | os.PathLike[str]
PropertyValue: TypeAlias = bool | int | float | str


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to reach a gateway. With neither a socket nor an address, the usual places are tried."""

    socket_path: Path = ""
    address: str = ""
    tls_ca: Path = ""
    tls_cert: Path = ""
    tls_key: Path = ""
    tls_crl: Path = ""
    fallbacks: Sequence[Path] = ()
    connect_timeout: float | None = 5
    reconnect_timeout: float | None = 30
    receive_queue_bytes: int = 128 << 20
    shared_memory: bool = True


Gateway: TypeAlias = Options | Path | None


class Kind(enum.IntEnum):
    TOPIC = 0
    QUEUE = 1
    TEMPORARY_TOPIC = 2
    TEMPORARY_QUEUE = 3


class Destination(NamedTuple):
    name: str
    kind: Kind = Kind.TOPIC


def queue(name: str) -> Destination:
    """The work queue of that name, to publish to."""
    return Destination(name, Kind.QUEUE)


@dataclass(frozen=True)
class Subscription:
    """`unconfirmed` are the gateways that did not answer in time, whose frames may be missed."""

    id: int
    destination: Destination
    unconfirmed: tuple[str, ...]


@dataclass(frozen=True)
class Gap:
    """A subscription has, or may have, missed frames at this point."""

    subscription: int
    cause: str
    frames: int | None
    origin: str
    reason: str


@dataclass(frozen=True)
class BrowseEnd:
    """A browser has given all that its queue held, and has ended."""

    subscription: int


@dataclass(frozen=True)
class Call:
    """A call to this agent. Unless it is one-way, pass it to answer() or fail()."""

    caller: str
    caller_tenant: str
    action: str
    payload: bytes
    is_one_way: bool
    timeout: float
    _handle: object = field(repr=False)


@dataclass(frozen=True)
class FileResult:
    """`state` is stored, present or failed. At a receiver, any other means that it can resume."""

    name: str
    size: int
    hash: str
    state: str
    reason: str
    digest: str
    resumed_at: int
    peer: str


@dataclass(frozen=True)
class FileProgress:
    """A receiver gives the sums over all that is arriving."""

    files: int
    name: str
    done_bytes: int
    total_bytes: int
    state: str
    waiting_for: str
