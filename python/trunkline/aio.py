"""The client and the file transfers for asyncio. The calls are those of the blocking classes."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any, Generic, TypeVar, overload

from . import _core, files
from ._base import (
    NO_CALLS,
    NO_ROOM,
    Event,
    Outcome,
    checked_prefetch,
    options_tuple,
    subscription_in,
)
from ._core import Message
from ._loop import Driver, in_thread
from .errors import FramesMissed, Interrupted, MustReconnect, TimedOut
from .values import (
    Body,
    Call,
    Destination,
    FileResult,
    Gap,
    Gateway,
    Kind,
    Path,
    PropertyValue,
    Subscription,
)

__all__ = ["Client", "FileReceiver", "FileSender"]

# A task whose calls never have to wait still lets the others run this often.
_CALLS_PER_TURN = 64

_Value = TypeVar("_Value")
_Blocking = TypeVar("_Blocking", files.FileSender, files.FileReceiver)


class Client:
    """A connection for all the tasks of one loop. `async with` opens it, as does connect()."""

    def __init__(self, gateway: Gateway = None):
        self._options = options_tuple(gateway)
        self._opened: Driver | None = None
        self._has_published = False
        self._calls = 0
        self._publishing = asyncio.Lock()
        self._publishers_waiting = 0

    @property
    def _driver(self) -> Driver:
        if self._opened is None:
            raise ValueError("the client is not open: use `async with`, or await connect()")
        return self._opened

    async def connect(self) -> "Client":
        core = await in_thread(lambda: _core.Connection(self._options, True))
        if self._opened and not self._opened.core.is_closed:
            core.close()
            raise ValueError("the client is open already")
        self._opened = Driver(core)
        return self

    async def __aenter__(self) -> "Client":
        return await self.connect()

    async def __aexit__(self, error_type: object, *_: object) -> None:
        await self.close(flush=error_type is None)

    async def close(self, *, flush: bool = True, timeout: float | None = 30) -> None:
        """First waits as flush_stored() does. Calls that are still waiting raise Interrupted."""
        if driver := self._opened:
            try:
                if flush and self._has_published and not driver.core.is_closed:
                    await self.flush_stored(timeout)
            finally:
                driver.close()

    @property
    def gateway(self) -> str:
        return self._driver.node

    @property
    def shards(self) -> int:
        return self._driver.shards

    @property
    def is_connected(self) -> bool:
        driver = self._opened
        if driver is None or driver.connecting or driver.core.is_closed:
            return False
        return driver.core.describe()[2]

    async def publish(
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
        """After TimedOut, or if it is cancelled, the frame is not published."""
        driver = self._driver
        self._has_published = True
        arguments = (
            destination, body, key, properties, priority, time_to_live, reply_to, text,
            more, trace, telemetry, transient, retain, 0,
        )
        self._calls += 1
        if self._calls % _CALLS_PER_TURN == 0:
            await asyncio.sleep(0)
        if not self._publishers_waiting and not driver.connecting:
            try:
                if driver.core.publish(*arguments):
                    return
            except MustReconnect:
                pass
        # In turn, or small frames would keep a large one from ever finding room.
        self._publishers_waiting += 1
        try:
            async with asyncio.timeout(timeout), self._publishing:
                await driver.repeat(driver.core.publish, *arguments)
        except TimeoutError:
            raise TimedOut(NO_ROOM) from None
        finally:
            self._publishers_waiting -= 1

    async def flush(self, timeout: float | None = None) -> None:
        await self._driver.request(self._driver.core.start_flush, timeout)

    async def flush_stored(self, timeout: float | None = None) -> None:
        await self._driver.request(self._driver.core.start_flush_stored, timeout)

    async def subscribe(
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
        return await self._subscribe(
            topic, Kind.TOPIC, selector, timeout, durable, pattern, drop, adverts, retained
        )

    async def subscribe_queue(
        self,
        queue: str,
        *,
        selector: str | None = None,
        prefetch: int = 100,
        exclusive: bool = False,
        priority: int = 0,
        timeout: float | None = 30,
    ) -> Subscription:
        return await self._subscribe(
            queue, Kind.QUEUE, selector, timeout,
            prefetch=checked_prefetch(prefetch), exclusive=exclusive, priority=priority,
        )

    async def browse(
        self, queue: str, *, selector: str | None = None, timeout: float | None = 30
    ) -> Subscription:
        return await self._subscribe(queue, Kind.QUEUE, selector, timeout, browse=True)

    async def subscribe_temporary(
        self, kind: Kind = Kind.TEMPORARY_QUEUE, *, timeout: float | None = 30
    ) -> Subscription:
        return await self._subscribe(None, kind, None, timeout)

    async def _subscribe(self, *arguments: Any, **keywords: Any) -> Subscription:
        start = functools.partial(self._driver.core.start_subscribe, *arguments, **keywords)
        return subscription_in(await self._driver.request(start))

    async def unsubscribe(self, subscription: Subscription) -> None:
        await self._driver.run(self._driver.core.unsubscribe, subscription.id)

    async def remove_durable(self, name: str) -> None:
        await self._driver.request(self._driver.core.start_remove_durable, name)

    @overload
    async def receive(self, timeout: None = None) -> Event:
        ...

    @overload
    async def receive(self, timeout: float) -> Event | None:
        ...

    async def receive(self, timeout: float | None = None) -> Event | None:
        """None if the time ran out. If it is cancelled, no event is lost."""
        driver = self._driver
        self._calls += 1
        if self._calls % _CALLS_PER_TURN == 0:
            await asyncio.sleep(0)
        if not driver.connecting:
            try:
                if (event := driver.core.receive(0)) is not None:
                    return event
            except MustReconnect:
                pass
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                return await driver.repeat(driver.core.receive, 0)
        return None

    async def events(self, timeout: float | None = None) -> AsyncIterator[Event]:
        """Ends at close(), or once nothing has come for `timeout`."""
        core = self._driver.core
        try:
            while (event := await self.receive(timeout)) is not None:
                yield event
        except (Interrupted, ValueError):
            if not core.is_closed:
                raise

    def __aiter__(self) -> AsyncIterator[Event]:
        return self.events()

    async def messages(self, timeout: float | None = None) -> AsyncIterator[Message]:
        """As events(), but a gap raises FramesMissed, a call is failed, and a BrowseEnd ends it."""
        async for event in self.events(timeout):
            if isinstance(event, Message):
                yield event
            elif isinstance(event, Gap):
                raise FramesMissed(event)
            elif isinstance(event, Call):
                await self.fail(event, NO_CALLS)
            else:
                return

    async def settle(self, message: Message) -> None:
        await self._driver.run(self._driver.core.settle, message, Outcome.DONE)

    async def settle_through(self, message: Message) -> None:
        await self._driver.run(self._driver.core.settle, message, Outcome.DONE_WITH_EARLIER)

    async def release(self, message: Message) -> None:
        await self._driver.run(self._driver.core.settle, message, Outcome.RELEASED)

    async def reject(self, message: Message) -> None:
        await self._driver.run(self._driver.core.settle, message, Outcome.REJECTED)

    @contextlib.asynccontextmanager
    async def transaction(self, timeout: float | None = None) -> AsyncIterator[None]:
        """It covers all that the client publishes and settles meanwhile, in any task."""
        driver = self._driver
        try:
            async with asyncio.timeout(timeout):
                await driver.repeat(driver.core.begin, 0)
        except TimeoutError:
            raise TimedOut("cannot begin: there was no connection in time") from None
        try:
            yield
            await driver.run(lambda: None)  # From here on the commit starts without a wait.
        except BaseException:
            driver.roll_back()
            raise
        await driver.request(driver.core.start_commit, timeout)

    async def call(
        self,
        node: str,
        action: str,
        payload: Body = b"",
        *,
        tenant: str | None = None,
        timeout: float | None = 30,
    ) -> bytes:
        start = self._driver.core.start_call
        return (await self._driver.request(start, node, action, payload, tenant, timeout, False))[0]

    async def send(
        self,
        node: str,
        action: str,
        payload: Body = b"",
        *,
        tenant: str | None = None,
        timeout: float | None = 30,
    ) -> None:
        start = self._driver.core.start_call
        await self._driver.request(start, node, action, payload, tenant, timeout, True)

    async def attach(self, name: str | None = None, *, timeout: float | None = 10) -> str:
        node, *_ = await self._driver.request(self._driver.core.start_attach, name, timeout)
        return node.decode()

    async def answer(self, call: Call, payload: Body = b"") -> None:
        await self._driver.run(self._driver.core.answer, call._handle, payload)

    async def fail(self, call: Call, reason: str) -> None:
        await self._driver.run(self._driver.core.fail, call._handle, reason)


class _Transfer(Generic[_Blocking]):
    """A blocking one on a thread, since it reads, hashes and writes files."""

    def __init__(self, make: Callable[[], _Blocking]):
        self._make: Callable[[], _Blocking] = make
        self._opened: _Blocking | None = None

    @property
    def _blocking(self) -> _Blocking:
        if self._opened is None:
            raise ValueError("the transfer is not open: use `async with`")
        return self._opened

    async def _open(self) -> None:
        self._opened = await in_thread(self._make)

    async def __aexit__(self, *_: object) -> None:
        self._blocking.close()

    def stop(self) -> None:
        self._blocking.stop()

    async def _run(self, work: Callable[[], _Value]) -> _Value:
        running = in_thread(work)
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            self.stop()
            with contextlib.suppress(Exception):
                await running
            raise


def _on_loop(callback: Callable[[_Value], object] | None) -> Callable[[_Value], object] | None:
    """The transfer waits for it, and gets its exception, as with the blocking classes."""
    if callback is None:
        return None
    loop, tell = asyncio.get_running_loop(), callback

    async def call(news: _Value) -> None:
        tell(news)

    return lambda news: asyncio.run_coroutine_threadsafe(call(news), loop).result()


class FileSender(_Transfer[files.FileSender]):
    """Cancelling a send() stops the sender for good. A new one resumes the file."""

    def __init__(
        self,
        receiver: str,
        gateway: Gateway = None,
        *,
        hash: str = "sha256",
        start_timeout: float | None = 2,
        timeout: float | None = 600,
    ):
        super().__init__(
            lambda: files.FileSender(
                receiver, gateway, hash=hash, start_timeout=start_timeout, timeout=timeout
            )
        )

    async def __aenter__(self) -> "FileSender":
        await self._open()
        return self

    async def send(
        self, path: Path, name: str = "", *, on_progress: files.OnProgress = None
    ) -> FileResult:
        send = functools.partial(self._blocking.send, on_progress=_on_loop(on_progress))
        return await self._run(lambda: send(path, name))


class FileReceiver(_Transfer[files.FileReceiver]):
    def __init__(
        self,
        folder: Path,
        gateway: Gateway = None,
        *,
        name: str | None = None,
        overwrite: bool = False,
        window_bytes: int = 16 << 20,
        count: int = 0,
    ):
        super().__init__(
            lambda: files.FileReceiver(
                folder, gateway,
                name=name, overwrite=overwrite, window_bytes=window_bytes, count=count,
            )
        )

    async def __aenter__(self) -> "FileReceiver":
        await self._open()
        return self

    @property
    def node(self) -> str:
        return self._blocking.node

    async def run(
        self, *, on_result: files.OnResult = None, on_progress: files.OnProgress = None
    ) -> None:
        await self._run(
            functools.partial(
                self._blocking.run, on_result=_on_loop(on_result), on_progress=_on_loop(on_progress)
            )
        )
