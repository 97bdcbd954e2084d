"""The blocking client."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import overload

from . import _core
from ._base import (
    NO_CALLS,
    NO_ROOM,
    Event,
    Outcome,
    Result,
    checked_prefetch,
    options_tuple,
    subscription_in,
)
from ._core import Message
from .errors import FramesMissed, Interrupted, TimedOut
from .values import Body, Call, Destination, Gap, Gateway, Kind, PropertyValue, Subscription


class Client:
    """A connection to a gateway, for one thread at a time. Other threads run while it waits.

    `gateway` is a socket's path, or Options. A timeout is in seconds, and None is no limit.
    """

    def __init__(self, gateway: Gateway = None):
        self._core = _core.Connection(options_tuple(gateway), False)
        self._has_published = False

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self.close(flush=error_type is None)

    def close(self, *, flush: bool = True, timeout: float | None = 30) -> None:
        """First waits as flush_stored() does, and raises what that would.

        From another thread or a signal handler it interrupts the call that is running instead.
        """
        try:
            if flush and self._has_published and not (self._core.is_closed or self._core.is_busy):
                # An interruption that no wait has taken up yet is not meant for this one.
                try:
                    self.flush_stored(timeout)
                except Interrupted:
                    if not self._core.is_closed:
                        self.flush_stored(timeout)
        finally:
            self._core.close()

    def interrupt(self) -> None:
        """The current wait, or else the next, raises Interrupted. Any thread may call it."""
        self._core.stop()

    @property
    def gateway(self) -> str:
        """The gateway's node id, as of the latest connection."""
        return self._core.describe()[0]

    @property
    def shards(self) -> int:
        return self._core.describe()[1]

    @property
    def is_connected(self) -> bool:
        return not self._core.is_closed and self._core.describe()[2]

    def fileno(self) -> int:
        """For select. Whenever it is readable call process(), and receive(0) until it is None."""
        return self._core.descriptor()

    def process(self) -> None:
        """Sends and reads what it can without waiting."""
        self._core.process()

    def publish(
        self,
        destination: str | Destination,
        body: Body = b"",
        *,
        key: str | None = None,
        properties: Mapping[str, PropertyValue] | None = None,
        priority: int = 4,
        time_to_live: float | None = None,
        reply_to: str | Destination | None = None,
        text: bool | None = None,
        more: bool = False,
        trace: bool = False,
        telemetry: bool = False,
        transient: bool = False,
        retain: bool = False,
        timeout: float | None = None,
    ) -> None:
        """Blocks while the gateway pushes back. After TimedOut the frame is not published."""
        self._has_published = True
        if not self._core.publish(
            destination, body, key, properties, priority, time_to_live, reply_to, text,
            more, trace, telemetry, transient, retain, timeout,
        ):
            raise TimedOut(NO_ROOM)

    def flush(self, timeout: float | None = None) -> None:
        """Returns once every destination gateway has all that was published."""
        self._finish(self._core.start_flush(timeout))

    def flush_stored(self, timeout: float | None = None) -> None:
        """The same, but for a gateway out of reach it is enough that the frames are on disk."""
        self._finish(self._core.start_flush_stored(timeout))

    def subscribe(
        self,
        topic: str,
        *,
        selector: str | None = None,
        pattern: str | None = None,
        durable: str | None = None,
        drop: bool = False,
        retained: bool = False,
        adverts: bool = False,
        timeout: float | None = 30,
    ) -> Subscription:
        """With a `durable` name, frames wait for it and come again until they are settled."""
        request = self._core.start_subscribe(
            topic, Kind.TOPIC, selector, timeout, durable, pattern, drop, adverts, retained
        )
        return subscription_in(self._finish(request))

    def subscribe_queue(
        self,
        queue: str,
        *,
        selector: str | None = None,
        prefetch: int = 100,
        exclusive: bool = False,
        priority: int = 0,
        timeout: float | None = 30,
    ) -> Subscription:
        """Competes for a queue's frames. Each stays this client's until it is settled."""
        request = self._core.start_subscribe(
            queue, Kind.QUEUE, selector, timeout,
            prefetch=checked_prefetch(prefetch), exclusive=exclusive, priority=priority,
        )
        return subscription_in(self._finish(request))

    def browse(
        self, queue: str, *, selector: str | None = None, timeout: float | None = 30
    ) -> Subscription:
        """Gets copies of what a queue holds now, and then a BrowseEnd."""
        request = self._core.start_subscribe(queue, Kind.QUEUE, selector, timeout, browse=True)
        return subscription_in(self._finish(request))

    def subscribe_temporary(
        self, kind: Kind = Kind.TEMPORARY_QUEUE, *, timeout: float | None = 30
    ) -> Subscription:
        """Makes a destination for replies, which lasts as long as the subscription."""
        return subscription_in(self._finish(self._core.start_subscribe(None, kind, None, timeout)))

    def unsubscribe(self, subscription: Subscription) -> None:
        self._core.unsubscribe(subscription.id)

    def remove_durable(self, name: str) -> None:
        """Ends a durable subscription and lets go of its frames."""
        self._finish(self._core.start_remove_durable(name))

    @overload
    def receive(self, timeout: None = None) -> Event:
        ...

    @overload
    def receive(self, timeout: float) -> Event | None:
        ...

    def receive(self, timeout: float | None = None) -> Event | None:
        """None if the time ran out."""
        return self._core.receive(timeout)

    def events(self, timeout: float | None = None) -> Iterator[Event]:
        """Ends at interrupt() or close(), or once nothing has come for `timeout`."""
        core = self._core
        try:
            while (event := core.receive(timeout)) is not None:
                yield event
        except Interrupted:
            pass
        except ValueError:
            if not core.is_closed:
                raise

    def __iter__(self) -> Iterator[Event]:
        return self.events()

    def messages(self, timeout: float | None = None) -> Iterator[Message]:
        """As events(), but a gap raises FramesMissed, a call is failed, and a BrowseEnd ends it."""
        for event in self.events(timeout):
            if isinstance(event, Message):
                yield event
            elif isinstance(event, Gap):
                raise FramesMissed(event)
            elif isinstance(event, Call):
                self.fail(event, NO_CALLS)
            else:
                return

    def settle(self, message: Message) -> None:
        """The program is done with this frame of a queue or a durable subscription."""
        self._core.settle(message, Outcome.DONE)

    def settle_through(self, message: Message) -> None:
        """It is done with all of that subscription's frames up to this one."""
        self._core.settle(message, Outcome.DONE_WITH_EARLIER)

    def release(self, message: Message) -> None:
        """Its queue deals the frame again."""
        self._core.settle(message, Outcome.RELEASED)

    def reject(self, message: Message) -> None:
        """The frame goes to the dead letters."""
        self._core.settle(message, Outcome.REJECTED)

    @contextlib.contextmanager
    def transaction(self, timeout: float | None = None) -> Iterator[None]:
        """What the block publishes and settles takes effect at its end, or not at all."""
        if not self._core.begin(timeout):
            raise TimedOut("cannot begin: there was no connection in time")
        try:
            yield
        except BaseException:
            if not self._core.is_closed:
                self._core.rollback()
            raise
        self._finish(self._core.start_commit(timeout))

    def call(
        self,
        node: str,
        action: str,
        payload: Body = b"",
        *,
        tenant: str | None = None,
        timeout: float | None = 30,
    ) -> bytes:
        """Gives the answer of a gateway or an agent, anywhere in the mesh."""
        return self._finish(self._core.start_call(node, action, payload, tenant, timeout, False))[0]

    def send(
        self,
        node: str,
        action: str,
        payload: Body = b"",
        *,
        tenant: str | None = None,
        timeout: float | None = 30,
    ) -> None:
        """A one-way call. It waits only until the callee has the message."""
        self._finish(self._core.start_call(node, action, payload, tenant, timeout, True))

    def attach(self, name: str | None = None, *, timeout: float | None = 10) -> str:
        """Becomes the agent <region>_<name>, and gives that id. Calls then come as events."""
        return self._finish(self._core.start_attach(name, timeout))[0].decode()

    def answer(self, call: Call, payload: Body = b"") -> None:
        self._core.answer(call._handle, payload)

    def fail(self, call: Call, reason: str) -> None:
        self._core.fail(call._handle, reason)

    def _finish(self, request: int) -> Result:
        try:
            result = self._core.finish(request, None)
        except BaseException:
            if not self._core.is_closed:
                self._core.abandon(request)
            raise
        assert result is not None
        return result
