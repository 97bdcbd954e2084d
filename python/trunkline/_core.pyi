from collections.abc import Callable, Mapping
from typing import final

from .values import (
    Body,
    BrowseEnd,
    Call,
    Destination,
    FileProgress,
    FileResult,
    Gap,
    Kind,
    PropertyValue,
)

VERSION: str

@final
class Message:
    """A frame. It and its body stay valid for as long as they are held."""

    @property
    def body(self) -> memoryview:
        """Read-only, and no copy."""
    @property
    def text(self) -> str:
        """The body decoded as UTF-8, whether or not is_text."""
    @property
    def topic(self) -> str:
        """The name of the topic or queue that it was sent to."""
    @property
    def destination(self) -> Destination: ...
    @property
    def subscription(self) -> int: ...
    @property
    def properties(self) -> dict[str, PropertyValue]: ...
    @property
    def reply_to(self) -> Destination | None: ...
    @property
    def priority(self) -> int: ...
    @property
    def key_hash(self) -> int: ...
    @property
    def expires_at(self) -> float | None:
        """In seconds since 1970."""
    @property
    def delivery_count(self) -> int: ...
    @property
    def is_text(self) -> bool: ...
    @property
    def is_retained(self) -> bool: ...
    @property
    def is_redelivered(self) -> bool: ...

@final
class Connection:
    is_closed: bool
    is_busy: bool
    def __init__(self, options: tuple[object, ...], manual_reconnect: bool, /) -> None: ...
    def close(self) -> None: ...
    def stop(self) -> None: ...
    def describe(self) -> tuple[str, int, bool]: ...
    def publish(
        self,
        destination: str | Destination,
        body: Body,
        key: str | None,
        properties: Mapping[str, PropertyValue] | None,
        priority: int,
        time_to_live: float | None,
        reply_to: str | Destination | None,
        text: bool | None,
        more: bool,
        trace: bool,
        telemetry: bool,
        transient: bool,
        retain: bool,
        timeout: float | None,
        /,
    ) -> bool: ...
    def receive(self, timeout: float | None, /) -> Message | Gap | Call | BrowseEnd | None: ...
    def settle(self, message: Message, outcome: int, /) -> bool: ...
    def answer(self, handle: object, payload: Body, /) -> bool: ...
    def fail(self, handle: object, reason: str, /) -> bool: ...
    def unsubscribe(self, subscription: int, /) -> bool: ...
    def begin(self, timeout: float | None, /) -> bool: ...
    def rollback(self) -> bool: ...
    def descriptor(self) -> int: ...
    def process(self) -> bool: ...
    def reconnect(self) -> bool: ...
    def start_flush(self, timeout: float | None, /) -> int: ...
    def start_flush_stored(self, timeout: float | None, /) -> int: ...
    def start_commit(self, timeout: float | None, /) -> int: ...
    def start_subscribe(
        self,
        name: str | None,
        kind: Kind,
        selector: str | None,
        timeout: float | None,
        durable: str | None = ...,
        pattern: str | None = ...,
        drop: bool = ...,
        adverts: bool = ...,
        retained: bool = ...,
        browse: bool = ...,
        exclusive: bool = ...,
        prefetch: int = ...,
        priority: int = ...,
    ) -> int: ...
    def start_remove_durable(self, name: str, /) -> int: ...
    def start_call(
        self,
        node: str,
        action: str,
        payload: Body,
        tenant: str | None,
        timeout: float | None,
        one_way: bool,
        /,
    ) -> int: ...
    def start_attach(self, name: str | None, timeout: float | None, /) -> int: ...
    def finish(
        self, request: int, timeout: float | None, /
    ) -> tuple[bytes, int, str, int] | None: ...
    def abandon(self, request: int, /) -> bool: ...

@final
class Sender:
    def __init__(
        self,
        options: tuple[object, ...],
        receiver: str,
        hash: str,
        start_timeout: float | None,
        timeout: float | None,
        /,
    ) -> None: ...
    def close(self) -> None: ...
    def stop(self) -> None: ...
    def send(
        self, path: bytes, name: bytes, on_progress: Callable[[FileProgress], object] | None, /
    ) -> FileResult: ...

@final
class Receiver:
    def __init__(
        self,
        options: tuple[object, ...],
        folder: bytes,
        overwrite: bool,
        window_bytes: int,
        count: int,
        /,
    ) -> None: ...
    def close(self) -> None: ...
    def stop(self) -> None: ...
    def attach(self, name: str | None, /) -> str: ...
    def run(
        self,
        on_progress: Callable[[FileProgress], object] | None,
        on_result: Callable[[FileResult], object] | None,
        /,
    ) -> bool: ...
