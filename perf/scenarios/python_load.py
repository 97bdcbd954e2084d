"""python_load blocking|asyncio|stomp publish|subscribe SOCKET|PORT SIZE SECONDS more|single

One end of a stream. Each body starts with its number, and an empty one ends the stream. The
subscriber checks every number and size, and prints the frames a second.
"""

import asyncio
import itertools
import queue
import struct
import sys
import time
from collections.abc import Iterator
from typing import Any

import stomp

import trunkline
import trunkline.aio

FRAMES_PER_CLOCK_READING = 64
NUMBER = struct.Struct("=Q")


def bodies(size: int, seconds: int) -> Iterator[bytearray]:
    body, end = bytearray(b"x" * size), time.monotonic() + seconds
    for first in itertools.count(0, FRAMES_PER_CLOCK_READING):
        if time.monotonic() >= end:
            return
        for number in range(first, first + FRAMES_PER_CLOCK_READING):
            NUMBER.pack_into(body, 0, number)
            yield body


class Tally:
    def __init__(self, size: int):
        self.size, self.frames, self.began = size, 0, 0.0
        print("subscribed", file=sys.stderr, flush=True)

    def is_last(self, body: bytes | memoryview) -> bool:
        if not body:
            print(self.frames / (time.monotonic() - self.began))
            return True
        if len(body) != self.size or NUMBER.unpack_from(body)[0] != self.frames:
            raise RuntimeError("a frame is missing or damaged")
        if self.frames == 0:
            self.began = time.monotonic()
        self.frames += 1
        return False


def run_blocking(publishes: bool, socket: str, size: int, seconds: int, more: bool) -> None:
    with trunkline.Client(socket) as client:
        if publishes:
            for body in bodies(size, seconds):
                client.publish("load", body, more=more)
            client.publish("load")
            return
        client.subscribe("load")
        tally = Tally(size)
        for message in client.messages():
            if tally.is_last(message.body):
                return


async def run_asyncio(publishes: bool, socket: str, size: int, seconds: int, more: bool) -> None:
    async with trunkline.aio.Client(socket) as client:
        if publishes:
            for body in bodies(size, seconds):
                await client.publish("load", body, more=more)
            await client.publish("load")
            return
        await client.subscribe("load")
        tally = Tally(size)
        async for message in client.messages():
            if tally.is_last(message.body):
                return


class StompListener:
    """stomp.py calls it on a thread of its own, so frames are counted there, with no hand-over."""

    def __init__(self) -> None:
        self.tally: Tally | None = None
        self.news: queue.SimpleQueue[None] = queue.SimpleQueue()

    def on_receipt(self, _: Any) -> None:
        self.news.put(None)

    def on_message(self, frame: Any) -> None:
        if self.tally and self.tally.is_last(frame.body):
            self.news.put(None)


def run_stomp(publishes: bool, port: int, size: int, seconds: int) -> None:
    connection = stomp.Connection12([("127.0.0.1", port)], auto_decode=False)
    listener = StompListener()
    connection.set_listener("load", listener)
    connection.connect(wait=True)
    if publishes:
        for body in bodies(size, seconds):
            connection.send("/topic/load", bytes(body))
        connection.send("/topic/load", b"", receipt="end")
    else:
        connection.subscribe("/topic/load", id="load", receipt="subscribed")
        listener.news.get()
        listener.tally = Tally(size)
    listener.news.get()


def main(api: str, role: str, gateway: str, size: str, seconds: str, batching: str) -> None:
    publishes, more = role == "publish", batching == "more"
    if api == "stomp":
        run_stomp(publishes, int(gateway), int(size), int(seconds))
    elif api == "asyncio":
        asyncio.run(run_asyncio(publishes, gateway, int(size), int(seconds), more))
    else:
        run_blocking(publishes, gateway, int(size), int(seconds), more)


if __name__ == "__main__":
    main(*sys.argv[1:])
