"""The Python package under asyncio, on real gateways."""

import asyncio
import contextlib
import functools
import os

import pytest

from python_package import paused, trunkline
from testbed import MIB, PATIENCE_S

aio = trunkline.aio


def on_a_loop(test):
    """It also fails for an exception that the loop could only log."""

    async def run(*arguments, **keywords):
        logged = []
        asyncio.get_running_loop().set_exception_handler(lambda _, context: logged.append(context))
        async with asyncio.timeout(PATIENCE_S):
            await test(*arguments, **keywords)
        assert logged == []

    return functools.wraps(test)(lambda **keywords: asyncio.run(run(**keywords)))


async def until(condition):
    while not condition():
        await asyncio.sleep(0.005)


async def falls_quiet(client):
    """Fails by its timeout if the client keeps the loop spinning."""
    driver = client._driver
    while True:
        waiter = asyncio.ensure_future(driver._next_change())
        if not (await asyncio.wait([waiter], timeout=0.05))[0]:
            return waiter.cancel()


@pytest.mark.parametrize("transport", ["rings", "socket", "tls"])
@on_a_loop
async def test_tasks_publish_call_and_receive_on_one_client_at_once(world, transport):
    gateway = world.gateway("east", client_port=world.free_port())
    chosen = {"socket_path": gateway.socket, "shared_memory": transport == "rings"}
    if transport == "tls":
        chosen = {"address": f"127.0.0.1:{gateway.settings['client_port']}"}
        chosen |= world.credentials("east", "agent")
    bodies = [os.urandom(size) for size in (0, 64, 50_000, 300_000, 2 * MIB)] * 10
    got = {"a": [], "b": []}

    async def publish(topic):
        for body in bodies:
            await client.publish(topic, body, more=True)
        await client.flush()

    async def serve():
        async for event in client:
            if isinstance(event, trunkline.Call):
                await client.answer(event, event.payload[::-1])
            else:
                got[event.topic].append(event)

    async with aio.Client(trunkline.Options(**chosen)) as client:
        serving = asyncio.create_task(serve())
        node, *_ = await asyncio.gather(client.attach("agent"), *map(client.subscribe, got))
        calls = (client.call(node, "reverse", f"{n}!") for n in range(50))
        answers = await asyncio.gather(*calls, *map(publish, got))
        assert answers[:50] == [f"{n}!"[::-1].encode() for n in range(50)]
        await until(lambda: sum(map(len, got.values())) == 2 * len(bodies))
        await falls_quiet(client)
    await serving
    assert all([message.body for message in own] == bodies for own in got.values())


@on_a_loop
async def test_the_loop_runs_while_the_gateway_does_not_and_cancelling_loses_nothing(world):
    gateway = world.gateway("east")
    async with aio.Client(gateway.socket) as client:
        await client.subscribe("t")
        published = 0
        with paused(gateway):
            with pytest.raises(trunkline.TimedOut):
                while True:
                    await client.publish("t", f"{published:20000}", timeout=0.01)
                    published += 1
            waits = client.publish("t", bytes(20000)), client.flush(), client.subscribe("u")
            tasks = [asyncio.create_task(wait) for wait in (*waits, client.receive())]
            await falls_quiet(client)
            assert all(task.cancel() for task in tasks)
            with pytest.raises(trunkline.TimedOut, match="subscription"):
                await client.subscribe("v", timeout=0.01)
        await client.publish("u", "its subscription was cancelled")
        await client.publish("t", str(published))
        await client.flush()
        await falls_quiet(client)  # Though there are events that nobody waits for.
        for number in range(published + 1):
            assert int((await client.receive()).text) == number
        assert await client.receive(0.01) is None


@on_a_loop
async def test_a_frame_that_was_held_back_leaves_with_no_other_call(pair, topic):
    west, east = pair
    async with aio.Client(west.socket) as publisher, aio.Client(east.socket) as subscriber:
        await subscriber.subscribe(topic)
        await publisher.publish(topic, "alone", more=True)
        assert (await subscriber.receive()).text == "alone"


@on_a_loop
async def test_reconnecting_holds_up_no_task(world):
    gateway = world.gateway("east")
    chosen = trunkline.Options(socket_path=gateway.socket, connect_timeout=None)
    async with aio.Client(chosen) as client:
        await client.subscribe("t")
        gateway.kill()
        gateway.start()
        with paused(gateway):  # It takes the connection, and does not answer.
            receiving = asyncio.create_task(client.receive())
            await until(lambda: client._driver.connecting)
            publishing = asyncio.create_task(client.publish(trunkline.queue("q"), "after"))
            assert await client.receive(0.01) is None and not client.is_connected
        assert (await receiving).cause == "reconnected"
        await publishing
        await client.subscribe_queue("q")
        assert (await client.receive()).text == "after"


@on_a_loop
async def test_even_short_waits_hear_that_the_gateway_is_gone(world):
    gateway = world.gateway("east")
    chosen = trunkline.Options(socket_path=gateway.socket, reconnect_timeout=0.1)
    async with aio.Client(chosen) as client:
        gateway.kill()
        with pytest.raises(trunkline.Unreachable, match="lost the connection"):
            while True:
                await client.receive(0)
        with pytest.raises(trunkline.Unreachable):
            await client.call("east_gw", "ping")
        await falls_quiet(client)
        gateway.start()
        assert b"pong" in await client.call("east_gw", "ping")


@on_a_loop
async def test_a_drain_moves_a_publisher_without_loss(bridge):
    west, east, _ = bridge()
    moving = trunkline.Options(socket_path=west.socket, fallbacks=[east.socket])
    async with aio.Client(moving) as publisher, aio.Client(east.socket) as subscriber:
        await subscriber.subscribe("t")
        west.should_be_running, count = False, 0
        await publisher.publish("t", "0")
        west.drain()
        while publisher.gateway == west.node:
            await publisher.publish("t", str(count := count + 1))
            await asyncio.sleep(0.001)
        await publisher.flush()
        messages = subscriber.messages()
        assert [int((await anext(messages)).text) for _ in range(count + 1)] == [*range(count + 1)]


@on_a_loop
async def test_queues_transactions_and_durable_subscriptions(pair, topic):
    async with aio.Client(pair[0].socket) as client:
        await client.publish(trunkline.queue(topic), "job")
        await client.flush_stored()
        await client.browse(topic)
        assert [copy.text async for copy in client.messages()] == ["job"]
        durable = await client.subscribe(topic, durable=topic)
        await client.subscribe_queue(topic)
        for fails in True, False:
            job = await client.receive()
            with contextlib.suppress(KeyError):
                async with client.transaction():
                    await client.publish(topic, f"try {job.delivery_count}")
                    await client.settle(job)
                    if fails:
                        raise KeyError
        result = await client.receive()
        assert (result.text, result.subscription) == ("try 2", durable.id)
        await client.settle(result)
        await client.unsubscribe(durable)
        await client.flush()
        await client.remove_durable(topic)


@on_a_loop
async def test_files_cross_and_cancelling_stops_the_receiver(pair, tmp_path):
    west, east = pair
    (tmp_path / "data").write_bytes(content := os.urandom(MIB))
    arrived = asyncio.Queue()
    async with aio.FileReceiver(tmp_path / "inbox", east.socket) as receiver:
        receiving = asyncio.create_task(receiver.run(on_result=arrived.put_nowait))
        async with aio.FileSender("east", west.socket) as sender:
            assert (await sender.send(tmp_path / "data")).state == "stored"
        assert (await arrived.get()).name == "data"
        receiving.cancel()
        with pytest.raises(asyncio.CancelledError):
            await receiving
    assert (tmp_path / "inbox/data").read_bytes() == content
