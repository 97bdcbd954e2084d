"""Runs a connection on asyncio's loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from . import _core
from ._base import Result
from .errors import Interrupted, MustReconnect

Value = TypeVar("Value")


def in_thread(work: Callable[[], Value]) -> asyncio.Future[Value]:
    """On one of its own: the loop's pool is small, and a receiver of files runs for ever."""
    executor = ThreadPoolExecutor(1, "trunkline")
    try:
        return asyncio.get_running_loop().run_in_executor(executor, work)
    finally:
        executor.shutdown(wait=False)


class Driver:
    """Repeats calls that do not wait, each time that the connection's descriptor is readable.

    A call either takes effect or does not, between two awaits, so a task can be cancelled anywhere.
    Only connecting blocks. That is done on a thread, and no call is made meanwhile.
    """

    def __init__(self, core: _core.Connection):
        self.core = core
        self.connecting: asyncio.Future[bool] | None = None
        self.node, self.shards, _ = core.describe()
        self._loop = asyncio.get_running_loop()
        self._descriptor = core.descriptor()
        self._waiters: dict[asyncio.Future[None], None] = {}  # A set that keeps its order.
        self._unclaimed: tuple[object, asyncio.Future[bool]] | None = None
        self._abandoned: list[int] = []
        self._must_roll_back = False
        self._loop.add_reader(self._descriptor, self._process)

    def close(self) -> None:
        if not self.core.is_closed:
            self._loop.remove_reader(self._descriptor)
            self.core.close()
            self._wake_all()

    async def run(self, step: Callable[..., Value], *arguments: Any) -> Value:
        """Makes one call, once the connection is free and has been made."""
        while True:
            while self.connecting:
                await self._next_change()
            try:
                return step(*arguments)
            except MustReconnect:
                pass
            await self._connect_for(step)

    async def repeat(self, step: Callable[..., Value | None], *arguments: Any) -> Value:
        """Makes a call until it gives something true."""
        while not (value := await self.run(step, *arguments)):
            await self._next_change()
        return value

    async def request(self, start: Callable[..., int], *arguments: Any) -> Result:
        request = await self.run(start, *arguments)
        try:
            return await self.repeat(self.core.finish, request, 0)
        except BaseException:
            self._abandoned.append(request)
            self._tidy()
            raise

    def roll_back(self) -> None:
        """It does not wait, so that a task which is being cancelled can do it."""
        self._must_roll_back = True
        self._tidy()

    def _tidy(self) -> None:
        if self.connecting or self.core.is_closed:
            return
        while self._abandoned:
            self.core.abandon(self._abandoned.pop())
        if self._must_roll_back:
            self._must_roll_back = False
            self.core.rollback()

    async def _connect_for(self, step: object) -> None:
        """A failure goes to the call that wanted the attempt, or if that is cancelled to its next.

        Otherwise a program that receives with short timeouts might never hear of it.
        """
        if self._unclaimed and self._unclaimed[0] == step:
            attempt = self._unclaimed[1]
        else:
            self._loop.remove_reader(self._descriptor)
            self.connecting = attempt = in_thread(self.core.reconnect)
            attempt.add_done_callback(self._end_attempt)
        self._unclaimed = None
        try:
            while self.connecting is attempt:
                await self._next_change()
        except asyncio.CancelledError:
            self._unclaimed = step, attempt
            raise
        attempt.result()

    def _end_attempt(self, attempt: asyncio.Future[bool]) -> None:
        self.connecting = None
        attempt.exception()  # Or asyncio would log one that nobody claims.
        if not self.core.is_closed:
            self.node, self.shards, _ = self.core.describe()
            self._tidy()
            self._loop.add_reader(self._descriptor, self._process)
        self._wake_all()

    async def _next_change(self) -> None:
        if not self.core.is_closed:
            waiter = self._loop.create_future()
            self._waiters[waiter] = None
            try:
                await waiter
            finally:
                self._waiters.pop(waiter, None)
        if self.core.is_closed:
            raise Interrupted("the client was closed")

    def _process(self) -> None:
        self._wake_all()
        self.core.process()

    def _wake_all(self) -> None:
        waiters, self._waiters = self._waiters, {}
        for waiter in waiters:
            if not waiter.done():
                waiter.set_result(None)
