"""`trunkline top`, into a pipe and on a terminal."""

import json
import os
import select
import signal
import subprocess
import termios

import pyte
import pytest

import hostile_names
import native
from testbed import BUILD, PATIENCE_S, Load, World, wait_for

ENTER, LEAVE = b"\x1b[?1049h", b"\x1b[?7h\x1b[?25h\x1b[?1049l"
SHOWN_TOPIC = '<b id="x" \\"\\xc2\\x9b2J\ufffd'


class Terminal:
    """`top` in the foreground of a pty, and the screen that an emulator makes of its output."""

    def __init__(self, cleanup, gateway, *arguments, kind="xterm"):
        self.master, self.slave = os.openpty()
        self.screen, self.output = pyte.Screen(80, 24), b""
        self.stream = pyte.ByteStream(self.screen)
        self.resize(80, 24)
        self.modes = termios.tcgetattr(self.slave)
        command = [BUILD / "trunkline", "--socket", gateway.socket, "top", *map(str, arguments)]
        self.child = subprocess.Popen(
            ["setsid", "--ctty", *command],
            env={**os.environ, "TERM": kind},
            **dict.fromkeys(["stdin", "stdout", "stderr"], self.slave),
        )
        for end in self.master, self.slave:
            cleanup.callback(os.close, end)
        cleanup.callback(self.child.wait)
        cleanup.callback(self.child.kill)

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        termios.tcsetwinsize(self.master, (rows, columns))

    def read(self):
        while select.select([self.master], [], [], 0)[0]:
            data = os.read(self.master, 1 << 16)
            self.output += data
            self.stream.feed(data)
        return "\n".join(line.rstrip() for line in self.screen.display)

    def wait_for(self, text):
        return wait_for(lambda: text in (shown := self.read()) and shown, f"{text!r} on the screen")

    def press(self, key):
        os.write(self.master, key)

    def is_restored(self):
        self.read()
        is_back = self.output.rfind(LEAVE) > self.output.rfind(ENTER) >= 0
        return is_back and termios.tcgetattr(self.slave) == self.modes

    def finish(self):
        wait_for(lambda: self.read() and self.child.poll() is not None, "top to end")
        wait_for(self.is_restored, "the terminal to be as it was")
        return self.child.returncode


@pytest.fixture(scope="module")
def beset():
    with World.open() as made:
        yield hostile_names.beset(made)[0]
        made.stop_gateways()


def test_the_rates_are_those_of_the_load(bridge):
    west, east, _ = bridge()
    load = Load(west, east, sizes=10_000, rate=500)
    load.wait_for_progress()
    frames = west.cli("top", "--json", "--count", 3, "--interval-ms", 300).stdout.splitlines()
    load.finish()
    frames = [json.loads(frame) for frame in frames]
    assert [frame["node"] for frame in frames] == ["west_gw"] * 3

    def total(part, rate):
        return sum(frame[part][0][rate] * frame["interval_s"] for frame in frames)

    published = total("cores", "published_per_s")
    assert 0 < published <= load.frames_sent and total("cores", "dropped_per_s") == 0
    assert total("cores", "published_mb_per_s") == pytest.approx(published / 100, rel=0.05)
    assert total("links", "sent_mb_per_s") == pytest.approx(published / 100, rel=0.5)
    link = frames[0]["links"][0]
    assert (link["peer"], link["state"], link["lanes"]) == ("east_gw", "up", 4)


def test_a_pipe_gets_plain_frames_in_which_names_stay_text(beset):
    text = beset.cli("top", "--count", 2, "--interval-ms", 10).stdout.decode()
    assert text.count("east_gw: up") == 2 and text.replace("\n", "").isprintable()
    assert hostile_names.REGION + r'_"} 1 {a="%n$(id)\xe2\x80\xae\xe2\x80\xa8 up' in text
    assert SHOWN_TOPIC in text and r"名前\xe2\x80\xa8error: forged" in text
    frame = json.loads(beset.cli("top", "--json", "--count", 1, "--interval-ms", 10).stdout)
    assert frame["links"][0]["peer"] == hostile_names.PEER
    assert frame["slowest"][0]["behind_bytes"] > 0


def test_the_slowest_come_first_and_drops_have_their_reason(world):
    gateway = world.gateway("east")
    top = world.spawn(
        "top", BUILD / "trunkline", "--socket", gateway.socket, "top", "--json", "--interval-ms", 20
    )
    wait_for(top.out_path.read_bytes, "a frame")
    for topic, megabytes in (b"idle", 0), (b"slow", 10), (b"slowest", 20):
        world.cleanup.enter_context(native.Client(gateway)).subscribe(topic, drop=True)
        gateway.publish(bytes(megabytes << 20), topic.decode(), "--chunk", 1 << 16)
    gateway.publish(b"for nobody\n", "unheard")

    def frames():
        return [json.loads(line) for line in top.out_path.read_bytes().split(b"\n")[:-1]]

    def reasons():
        cores = [core for each in frames() for core in each["cores"]]
        return {why for core in cores for why in core["dropped_per_s_by_reason"]}

    wait_for(lambda: "no_subscriber" in reasons(), "the drop")
    assert [each["topic"] for each in frames()[-1]["slowest"]] == ["slowest", "slow"]
    top.signal(signal.SIGINT)
    assert top.wait() == 0


@pytest.mark.parametrize("ending", [b"q", b"\x03", b"\x1c", signal.SIGTERM, signal.SIGHUP])
def test_the_terminal_is_restored(cleanup, beset, ending):
    terminal = Terminal(cleanup, beset)
    terminal.wait_for("SUBSCRIBER")
    assert not terminal.is_restored()
    if isinstance(ending, bytes):
        terminal.press(ending)
    else:
        terminal.child.send_signal(ending)
    assert terminal.finish() == 0


def test_it_follows_the_terminals_size_and_can_be_suspended(cleanup, beset):
    terminal = Terminal(cleanup, beset, "--interval-ms", 3_600_000)
    shown = terminal.wait_for("drop no")
    assert "<img src=x" in shown and "~ up" in shown and "BACKLOG" in shown
    terminal.resize(200, 24)
    terminal.wait_for(SHOWN_TOPIC)
    terminal.wait_for(r"$(id)\xe2\x80\xae\xe2\x80\xa8 up")
    assert "\x9b" not in terminal.output.decode()
    terminal.resize(12, 3)
    wait_for(lambda: terminal.read().startswith("east_gw: up\n\n CORE"), "a tiny picture")

    terminal.press(b"\x1a")
    assert os.WIFSTOPPED(os.waitpid(terminal.child.pid, os.WUNTRACED)[1])
    wait_for(terminal.is_restored, "the terminal to be given back")
    terminal.child.send_signal(signal.SIGCONT)
    wait_for(lambda: not terminal.is_restored(), "the terminal to be taken again")
    terminal.press(b"q")
    assert terminal.finish() == 0


def test_the_last_of_a_count_stays_and_a_dumb_terminal_gets_plain_frames(cleanup, beset):
    terminal = Terminal(cleanup, beset, "--count", 1)
    assert terminal.finish() == 0
    wait_for(lambda: terminal.read() and b"SLOWING" in terminal.output.split(LEAVE)[1], "a frame")
    dumb = Terminal(cleanup, beset, "--count", 1, "--interval-ms", 10, kind="dumb")
    dumb.wait_for("SLOWING")
    assert dumb.child.wait(PATIENCE_S) == 0 and b"\x1b" not in dumb.output


def test_it_outlasts_a_restart_but_not_its_patience(world, cleanup):
    gateway = world.gateway("east")
    terminal, impatient = (
        Terminal(cleanup, gateway, "--interval-ms", 20, "--reconnect-ms", ms) for ms in (60_000, 0)
    )
    for each in terminal, impatient:
        each.wait_for("no links")
    gateway.stop()
    terminal.wait_for("STALE")
    assert impatient.finish() == 1
    impatient.wait_for("trunkline: cannot")
    gateway.start()
    wait_for(lambda: "STALE" not in terminal.read(), "it to reconnect")
    gateway.process.signal(signal.SIGSTOP)
    terminal.press(b"q")
    assert terminal.finish() == 0


def test_wrong_usage_and_a_missing_gateway(world):
    gateway = world.prepare("east")
    assert gateway.cli("top", "--interval-ms", 0).returncode == 2
    assert gateway.cli("top", "--count", 0).returncode == 2
    result = gateway.cli("top")
    assert (result.returncode, result.stdout) == (1, b"") and b"gateway.sock" in result.stderr
