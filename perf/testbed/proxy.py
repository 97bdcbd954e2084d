"""A TCP proxy on loopback that can cut, hold, reset and delay what passes through it."""

from __future__ import annotations

import asyncio
import socket
import struct
import threading
import time
from collections.abc import Coroutine, Iterable
from typing import Any

Reader = asyncio.StreamReader
Writer = asyncio.StreamWriter
Line = asyncio.Queue[tuple[float, bytes | None]]


class Proxy:
    def __init__(self, target_port: int, rtt_ms: float = 0):
        self.target_port = target_port
        self.rtt_ms = rtt_ms
        self.reset_after_bytes: int | None = None  # Of both directions, for new connections.
        self.bytes_per_s: float | None = None  # For each connection and direction.
        self.accepted = 0
        self.carried_bytes = 0
        self._is_refusing = False
        self._writers: set[Writer] = set()
        self._gates: list[asyncio.Event] = []  # One for each connection, in the order they came.
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)

    def __enter__(self) -> Proxy:
        self._thread.start()
        self._call(self._listen())
        return self

    def __exit__(self, *_: object) -> None:
        self._call(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def reset(self) -> None:
        """Resets every connection that has got through."""
        self._call(self._reset(self._writers))

    def cut(self) -> None:
        """Also refuses new ones, until restore()."""
        self._is_refusing = True
        self.reset()

    def hold(self) -> None:
        """Passes nothing until restore(), like a path that has gone dark."""
        self._call(self._set_flowing(False))

    def wedge(self, *connections: int) -> None:
        """Holds these for good. A link dials liveness first, then RPC, and then its lanes."""
        for number in connections:
            self._loop.call_soon_threadsafe(self._gates[number].clear)

    def restore(self) -> None:
        self._is_refusing = False
        self._call(self._set_flowing(True))

    def _call(self, coroutine: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _listen(self) -> None:
        self._flowing = asyncio.Event()
        self._flowing.set()
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0, limit=1 << 18)
        self.port = self._server.sockets[0].getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"

    async def _close(self) -> None:
        self._server.close()
        await self._reset(self._writers)
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    async def _set_flowing(self, is_flowing: bool) -> None:
        (self._flowing.set if is_flowing else self._flowing.clear)()

    async def _reset(self, writers: Iterable[Writer]) -> None:
        for writer in list(writers):
            if not writer.is_closing():
                writer.get_extra_info("socket").setsockopt(
                    socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
                )
            writer.transport.abort()
            self._writers.discard(writer)

    async def _serve(self, reader: Reader, writer: Writer) -> None:
        budget = [self.reset_after_bytes]
        self.accepted += 1
        writers = [writer]
        gate = asyncio.Event()
        gate.set()
        self._gates.append(gate)
        try:
            await self._flowing.wait()
            far_reader, far_writer = await asyncio.open_connection(
                "127.0.0.1", self.target_port, limit=1 << 18
            )
            writers.append(far_writer)
            self._writers.update(writers)
            if not self._is_refusing:
                await asyncio.gather(
                    self._pump(reader, far_writer, budget, gate),
                    self._pump(far_reader, writer, budget, gate),
                )
        except (OSError, asyncio.CancelledError):
            pass
        await self._reset(writers)

    async def _pump(
        self, reader: Reader, writer: Writer, budget: list[int | None], gate: asyncio.Event
    ) -> None:
        line: Line = asyncio.Queue(256)
        filler = asyncio.create_task(self._fill(reader, line))
        try:
            while True:
                due, data = await line.get()
                if (wait_s := due - time.monotonic()) > 0:
                    await asyncio.sleep(wait_s)
                await self._flowing.wait()
                await gate.wait()
                if data is None:
                    raise ConnectionResetError
                if not data:
                    writer.write_eof()
                    return
                if budget[0] is not None:
                    data, budget[0] = data[: budget[0]], max(budget[0] - len(data), 0)
                writer.write(data)
                self.carried_bytes += len(data)
                await writer.drain()
                if budget[0] == 0:
                    raise ConnectionResetError
        finally:
            filler.cancel()

    async def _fill(self, reader: Reader, line: Line) -> None:
        data: bytes | None = b"?"
        while data:
            try:
                data = await reader.read(1 << 17)
            except OSError:
                data = None
            if data and self.bytes_per_s:
                await asyncio.sleep(len(data) / self.bytes_per_s)
            await line.put((time.monotonic() + self.rtt_ms / 2000, data))
