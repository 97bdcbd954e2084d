"""A TCP proxy on loopback that can cut, hold, reset and delay what passes through it."""

import asyncio
import socket
import struct
import threading
import time


class Proxy:
    def __init__(self, target_port, delay_ms=0):
        self.target_port = target_port
        self.delay_ms = delay_ms  # Each way.
        self.reset_after_bytes = None  # Of both directions together, for new connections.
        self.accepted = 0
        self.carried_bytes = 0
        self._is_refusing = False
        self._writers = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)

    def __enter__(self):
        self._thread.start()
        self._call(self._listen())
        return self

    def __exit__(self, *_):
        self._call(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def reset(self):
        """Resets every connection that has got through."""
        self._call(self._reset(self._writers))

    def cut(self):
        """Also refuses new ones, until restore()."""
        self._is_refusing = True
        self.reset()

    def hold(self):
        """Passes nothing until restore(), like a path that has gone dark."""
        self._call(self._set_flowing(False))

    def restore(self):
        self._is_refusing = False
        self._call(self._set_flowing(True))

    def _call(self, coroutine):
        asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _listen(self):
        self._flowing = asyncio.Event()
        self._flowing.set()
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0, limit=1 << 18)
        self.port = self._server.sockets[0].getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"

    async def _close(self):
        self._server.close()
        await self._reset(self._writers)
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    async def _set_flowing(self, is_flowing):
        self._flowing.set() if is_flowing else self._flowing.clear()

    async def _reset(self, writers):
        for writer in list(writers):
            if not writer.is_closing():
                writer.get_extra_info("socket").setsockopt(
                    socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
                )
            writer.transport.abort()
            self._writers.discard(writer)

    async def _serve(self, reader, writer):
        budget = [self.reset_after_bytes]
        self.accepted += 1
        writers = [writer]
        try:
            await self._flowing.wait()
            far_reader, far_writer = await asyncio.open_connection(
                "127.0.0.1", self.target_port, limit=1 << 18
            )
            writers.append(far_writer)
            self._writers.update(writers)
            if not self._is_refusing:
                await asyncio.gather(
                    self._pump(reader, far_writer, budget), self._pump(far_reader, writer, budget)
                )
        except (OSError, asyncio.CancelledError):
            pass
        await self._reset(writers)

    async def _pump(self, reader, writer, budget):
        line = asyncio.Queue(256)
        filler = asyncio.create_task(self._fill(reader, line))
        try:
            while True:
                due, data = await line.get()
                if (wait_s := due - time.monotonic()) > 0:
                    await asyncio.sleep(wait_s)
                await self._flowing.wait()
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

    async def _fill(self, reader, line):
        data = True
        while data:
            try:
                data = await reader.read(1 << 17)
            except OSError:
                data = None
            await line.put((time.monotonic() + self.delay_ms / 1000, data))
