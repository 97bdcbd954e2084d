"""The Python package's blocking classes, on real gateways."""

import array
import contextlib
import ctypes
import errno
import os
import re
import select
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from python_package import ENVIRONMENT, paused, spawn_python, trunkline
from testbed import BUILD, MIB, PATIENCE_S, ROOT, must_run, run, wait_for


@pytest.fixture
def connect(pair, cleanup):
    def make(gateway, **options):
        client = trunkline.Client(trunkline.Options(socket_path=gateway.socket, **options))
        cleanup.callback(client.close, flush=False)
        return client

    return make


@pytest.fixture
def ends(pair, connect):
    return [connect(gateway) for gateway in pair]


@pytest.fixture
def pool():
    made = ThreadPoolExecutor()
    yield made
    made.shutdown(wait=False)


def take(client):
    return next(client.messages(PATIENCE_S))


def test_a_frame_keeps_every_field(ends, topic):
    west, east = ends
    subscription = east.subscribe(f"{topic}.*", selector="floor > 2")
    assert subscription.unconfirmed == () and (west.gateway, west.is_connected) == ("west_gw", True)
    properties = {"floor": 3, "far": -(1 << 40), "on": True, "real": 0.1, "room": "é\0b"}
    west.publish(f"{topic}.a", "filtered out", key="k", properties={"floor": 2})
    west.publish(
        f"{topic}.a", "21.5°", key="k", properties=properties, priority=0, time_to_live=3600,
        reply_to=trunkline.queue("back"),
    )
    message = take(east)
    assert (message.text, message.is_text, message.priority) == ("21.5°", True, 0)
    assert message.destination == (message.topic, trunkline.Kind.TOPIC) == (f"{topic}.a", 0)
    assert {name: repr(message.properties[name]) for name in properties} == {
        name: repr(value) for name, value in properties.items()
    }
    assert (message.subscription, message.reply_to) == (subscription.id, trunkline.queue("back"))
    assert 3000 < message.expires_at - time.time() <= 3600


@pytest.mark.parametrize("shared_memory", [True, False])
def test_bodies_are_buffers_that_stay_valid(pair, connect, topic, shared_memory):
    client = connect(pair[0], shared_memory=shared_memory)
    client.subscribe(topic)
    sizes = [0, 64, 40_000, 300_000, 3 * MIB] * 8
    sent, views = [array.array("B", os.urandom(size)) for size in sizes], []
    for body in sent:
        client.publish(topic, body)
        views.append(take(client).body)
    client.close()
    assert all(view.readonly and view == body for view, body in zip(views, sent))


def test_a_loop_reads_large_bodies_where_the_gateway_wrote_them(ends, topic):
    def lies_in_rings(view):
        buffer = (ctypes.c_void_p * 16)()  # A Py_buffer, which starts with the address.
        ctypes.pythonapi.PyObject_GetBuffer(ctypes.py_object(view), buffer, 0)
        address = buffer[0]
        ctypes.pythonapi.PyBuffer_Release(buffer)
        spans = re.findall(r"(\w+)-(\w+) .*trunkline-rings", Path("/proc/self/maps").read_text())
        return any(int(start, 16) <= address < int(end, 16) for start, end in spans)

    client = ends[0]
    client.subscribe(topic)
    previous = None
    for _ in range(20):
        client.publish(topic, bytes(256 << 10))
        message = take(client)
        assert lies_in_rings(message.body) and (not previous or lies_in_rings(previous.body))
        previous = message


def test_leaving_the_block_flushes(pair, ends, topic):
    ends[1].subscribe(topic)
    with trunkline.Client(pair[0].socket) as client:
        client.publish(topic, b"held back", more=True)
        client.interrupt()
    assert bytes(take(ends[1]).body) == b"held back"
    with pytest.raises(ValueError, match="closed"):
        client.publish(topic)


def test_a_durable_subscription_gives_again_what_was_not_settled(pair, connect, topic):
    west, east = pair
    with trunkline.Client(east.socket) as reader:
        reader.subscribe(topic, durable=topic)
    with trunkline.Client(west.socket) as publisher:
        for text in "abc":
            publisher.publish(topic, text)
    with trunkline.Client(east.socket) as reader:
        reader.subscribe(topic, durable=topic)
        first, second, _ = (take(reader) for _ in range(3))
        reader.settle_through(second)
        reader.flush()
    reader = connect(east)

    def read_again():
        with contextlib.suppress(trunkline.Refused):  # While the last reader is still leaving.
            return reader.subscribe(topic, durable=topic)

    subscription = wait_for(read_again, "the subscription")
    again = take(reader)
    assert (first.text, again.text, again.is_redelivered) == ("a", "c", True)
    reader.unsubscribe(subscription)
    reader.flush()
    reader.remove_durable(topic)
    assert topic not in east.cli("store", "list", text=True).stdout


def test_queues_transactions_and_replies(ends, topic):
    asker, worker = ends
    replies = asker.subscribe_temporary()
    asker.publish(trunkline.queue(topic), "job", reply_to=replies.destination)
    asker.flush()
    browser = asker.browse(topic)
    assert take(asker).text == "job"
    assert asker.receive(PATIENCE_S) == trunkline.BrowseEnd(browser.id)

    worker.subscribe_queue(topic, prefetch=1)
    worker.release(take(worker))
    job = take(worker)
    with pytest.raises(ValueError, match="another client"):
        asker.settle(job)
    with pytest.raises(KeyError), worker.transaction():
        worker.publish(job.reply_to, "never")
        worker.settle(job)
        raise KeyError
    job = take(worker)
    with worker.transaction():
        worker.publish(job.reply_to, f"done at try {job.delivery_count}")
        worker.settle(job)
    assert take(asker).text == "done at try 3"


def test_calls_are_made_and_answered_while_other_threads_run(ends, pool):
    caller, agent = ends
    node = agent.attach("python")

    def serve():
        for call in agent:
            if call.action == "upper":
                agent.answer(call, call.payload.upper())
            else:
                agent.fail(call, f"no {call.action}")
            yield call

    serving = pool.submit(list, serve())
    assert caller.call(node, "upper", "abc") == b"ABC"
    caller.send(node, "note", b"\0")
    with pytest.raises(trunkline.CallFailed, match="no lower"):
        caller.call(node, "lower")
    with pytest.raises(trunkline.NoSuchNode):
        caller.call("west_nobody", "upper")
    agent.close()
    calls = serving.result(PATIENCE_S)
    assert [(call.payload, call.is_one_way) for call in calls[:2]] == [(b"abc", 0), (b"\0", 1)]


def test_a_second_thread_is_turned_away_but_may_interrupt(ends, pool):
    client = ends[0]

    def is_turned_away():
        try:
            return not client.is_connected
        except RuntimeError as error:
            return "another call" in str(error)

    waiting = pool.submit(client.receive)
    wait_for(is_turned_away, "the other thread's wait")
    client.interrupt()
    assert isinstance(waiting.exception(PATIENCE_S), trunkline.Interrupted)
    assert client.receive(0) is None


def test_select_wakes_for_a_frame(ends, topic):
    west, east = ends
    east.subscribe(topic)
    descriptor = east.fileno()
    assert east.receive(0) is None
    west.publish(topic, "wake up")
    while (event := east.receive(0)) is None:
        assert select.select([descriptor], [], [], PATIENCE_S)[0]
        east.process()
    assert event.text == "wake up"


def test_wrong_arguments_raise_pythons_own_errors(ends):
    client = ends[0]
    for error, words, call in [
        (TypeError, "bytes-like", lambda: client.publish("t", 5)),
        (TypeError, "str or a Destination", lambda: client.publish(b"t")),
        (TypeError, "p must be a bool", lambda: client.publish("t", properties={"p": None})),
        (TypeError, "name must be a str", lambda: client.publish("t", properties={1: 1})),
        (OverflowError, "too big", lambda: client.publish("t", properties={"p": 1 << 63})),
        (BufferError, "contiguous", lambda: client.publish("t", memoryview(b"abcd")[::2])),
        (ValueError, "null", lambda: client.publish("t\0u")),
        (ValueError, "0 to 9", lambda: client.publish("t", priority=10)),
        (ValueError, "positive", lambda: client.publish("t", time_to_live=0)),
        (ValueError, "out of range", lambda: client.publish(("t", 9))),
        (ValueError, "a number", lambda: client.receive(float("nan"))),
        (ValueError, "prefetch", lambda: client.subscribe_queue("q", prefetch=0)),
        (TypeError, "only a Message", lambda: client.settle(None)),
        (trunkline.Refused, "cannot subscribe", lambda: client.subscribe("t", selector="a >")),
        (ConnectionError, "is trunklined running", lambda: trunkline.Client(BUILD / "none.sock")),
    ]:
        with pytest.raises(error, match=words):
            call()
    assert client.receive(-1) is None


def test_a_deadline_a_restart_and_its_gap(world):
    gateway = world.gateway("east")
    with trunkline.Client(gateway.socket) as client:
        subscription = client.subscribe("t")
        with paused(gateway), pytest.raises(TimeoutError):
            while True:
                client.publish("nobody", bytes(10_000), timeout=0.01)
        gateway.kill()
        gateway.start()
        with pytest.raises(trunkline.ConnectionLost, match="frames may be lost"):
            client.flush()
        with pytest.raises(trunkline.FramesMissed) as missed:
            take(client)
        gap = missed.value.gap
        assert (gap.subscription, gap.cause, gap.frames) == (subscription.id, "reconnected", None)


def test_tls_and_a_revoked_gateway(world):
    gateway = world.gateway("east", client_port=world.free_port())
    chosen = {"address": f"127.0.0.1:{gateway.settings['client_port']}"}
    chosen |= world.credentials("east", "app")
    with trunkline.Client(trunkline.Options(**chosen)) as client:
        assert client.attach() == "east_app"
    must_run(BUILD / "trunkline", "cert", "revoke", world.dir / "pki", gateway.settings["tls_cert"])
    chosen["tls_crl"] = world.dir / "pki/crl.pem"
    with pytest.raises(trunkline.Refused, match="revoked"):
        trunkline.Client(trunkline.Options(**chosen))
    files = [f"--{key.replace('_', '-')}={chosen[key]}" for key in chosen if key != "address"]
    command = run(BUILD / "trunkline", f"--connect={chosen['address']}", *files, "status")
    assert command.returncode == 1 and b"revoked" in command.stderr


def test_files_cross_and_a_callbacks_exception_comes_out(pair, pool, tmp_path):
    west, east = pair
    (tmp_path / "data").write_bytes(content := os.urandom(3 * MIB))
    with pytest.raises(OSError) as unusable:
        trunkline.FileReceiver(tmp_path / "data/inbox", east.socket)
    assert unusable.value.errno == errno.ENOTDIR
    arrived, steps = [], []
    with trunkline.FileReceiver(tmp_path / "inbox", east.socket, name="inbox") as receiver:
        receiving = pool.submit(receiver.run, on_result=arrived.append)
        with trunkline.FileSender(receiver.node, west.socket) as sender:
            result = sender.send(tmp_path / "data", "é", on_progress=steps.append)
            assert sender.send(tmp_path / "absent").state == "failed"
            with pytest.raises(ZeroDivisionError):
                sender.send(tmp_path / "data", "other", on_progress=lambda _: 1 / 0)
        receiver.stop()
        receiving.result(PATIENCE_S)
    assert (result.state, result.size, result.peer) == ("stored", len(content), "east_inbox")
    assert (arrived[0].name, arrived[0].digest) == ("é", result.digest)
    assert steps[-1].name == "é" and (tmp_path / "inbox/é").read_bytes() == content


WAITS = {
    "receive": "client.receive()",
    "publish": "while True: client.publish('t', bytes(3 << 20))",
    "flush": "client.publish('t'); client.flush()",
    "call": "client.call('east_gw', 'ping')",
    "connect": "trunkline.Client(trunkline.Options(connect_timeout=None))",
    "file": "receiver.run()",
}


def test_ctrl_c_ends_every_wait_and_another_signal_ends_none(world):
    script = """
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGUSR1, lambda *_: print("handled", file=sys.stderr))
client = trunkline.Client(trunkline.Options(connect_timeout=None))
receiver = trunkline.FileReceiver(sys.argv[2], name=f"r{os.getpid()}")
print("connected", file=sys.stderr)
signal.sigwait([signal.SIGUSR2])
try:
    print("waiting", file=sys.stderr)
    exec(compile(sys.argv[1], "wait", "exec"))  # After a bare exec, Python would die of SIGINT.
except KeyboardInterrupt:
    print("interrupted", file=sys.stderr)
    signal.sigwait([signal.SIGUSR2])
    client.subscribe("still.usable")
    print("usable")
"""
    gateway = world.gateway("east")
    programs = [
        spawn_python(gateway, script, wait, world.dir / name)
        for name, wait in WAITS.items()
    ]

    def tell_all(number, answer):
        for program in programs:
            program.signal(number)
        for program in programs:
            program.wait_for_log(answer)

    for program in programs:
        program.wait_for_log("connected")
    with paused(gateway):
        tell_all(signal.SIGUSR2, "waiting")
        for program in programs:
            stat = Path(f"/proc/{program.child.pid}/stat")
            wait_for(lambda: stat.read_text().split()[2] == "S", "the wait to begin")
        tell_all(signal.SIGUSR1, "handled")
        tell_all(signal.SIGINT, "interrupted")
    tell_all(signal.SIGUSR2, "")
    assert [program.output() for program in programs] == [b"usable\n"] * len(WAITS)


def test_a_forked_child_and_a_daemon_thread_leave_quietly(pair, topic):
    script = """
import threading
client = trunkline.Client()
client.subscribe_queue(sys.argv[1])
if os.fork() == 0:
    try:
        client.receive(0)
    except RuntimeError as error:
        print(error)
    client.close()
    sys.exit()
os.wait()
client.publish(trunkline.queue(sys.argv[1]), "the parent is still subscribed")
print(client.receive().text)

def poll():
    while True:
        client.receive(0)
threading.Thread(target=poll, daemon=True).start()
"""
    lines = spawn_python(pair[0], script, topic).output().decode().splitlines()
    assert "after a fork" in lines[0] and lines[1:] == ["the parent is still subscribed"]


def test_the_manuals_examples_fit_the_type_hints(tmp_path):
    pages = (ROOT / "README.md").read_text() + (ROOT / "docs/python.md").read_text()
    for number, example in enumerate(re.findall("```python\n(.*?)```", pages, re.DOTALL)):
        (tmp_path / f"example{number}.py").write_text(example)
    (tmp_path / "wrong.py").write_text("import trunkline\ntrunkline.Client().publish('t', 5)\n")
    report = run(sys.executable, "-m", "mypy", "--strict", ".", cwd=tmp_path, env=ENVIRONMENT)
    assert re.findall(rb"^(\w+)\.py:\d+: error", report.stdout, re.M) == [b"wrong"], report.stdout
    assert number >= 5
