"""`trunkline file send` and `file receive`, between real gateways."""

import hashlib
import json
import os
import pty
import random
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

from sanitizers import IS_SANITIZED
from testbed import BUILD, MIB, ROOT, must_run, run, wait_for, wait_until_linked
from topologies import Tracer, report

LARGE_MIB = int(os.environ.get("TRUNKLINE_FILE_MIB", 96))


def make_file(path, size, seed=0):
    block = random.Random(seed).randbytes(MIB - 3)  # So that no two parts are alike.
    with open(path, "wb") as file:
        for offset in range(0, size, len(block)):
            file.write(block[: size - offset])
    return path


def sha256_of(path):
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def peak_mib(process):
    status = Path(f"/proc/{process.child.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) // 1024


def command(gateway, *arguments):
    return [BUILD / "trunkline", "--socket", gateway.socket, "file", *arguments]


class Ends:
    """Sends from one gateway into a folder at another."""

    def __init__(self, world, west, east, proxy=None):
        self.world, self.west, self.east, self.proxy = world, west, east, proxy
        self.inbox = world.dir / "inbox"

    def file(self, name, size, seed=0):
        return make_file(self.world.dir / name, size, seed)

    def receive(self, *flags, **options):
        arguments = command(self.east, "receive", self.inbox, *flags)
        receiver = self.world.spawn("receive", *arguments, **options)
        receiver.wait_for_log("receiving as")
        return receiver

    def start(self, *arguments):
        return self.world.spawn("send", *command(self.west, "send", "--to", "east", *arguments))

    def send(self, *arguments, **options):
        return self.west.cli("file", "send", "--to", "east", *arguments, **options)

    def names(self):
        return sorted(os.listdir(self.inbox))

    def draft(self, name):
        return self.inbox / f".trunkline-part-{hashlib.sha256(name.encode()).hexdigest()}"

    def wait_for_draft(self, name, size):
        draft = self.draft(name)
        wait_for(lambda: draft.exists() and draft.stat().st_size >= size, f"{size} bytes")

    def start_slowly(self, source, *flags):
        """Returns the sender once some has arrived. The rest takes seconds, until hurry()."""
        self.proxy.bytes_per_s = 4 * MIB
        sender = self.start(source, *flags)
        self.wait_for_draft(source.name, MIB // 2)
        return sender

    def hurry(self):
        self.proxy.bytes_per_s = None

    def has(self, source):
        return sha256_of(self.inbox / source.name) == sha256_of(source)


@pytest.fixture
def linked(world, bridge):
    return Ends(world, *bridge())


@pytest.fixture
def local(world):
    gateway = world.gateway("east")
    return Ends(world, gateway, gateway)


def test_the_example_in_the_docs(world, linked):
    for gateway in linked.west, linked.east:
        (world.dir / gateway.region).symlink_to(gateway.socket.parent)
    example = (ROOT / "docs/files.md").read_text().split("```sh\n")[1].split("```")[0]
    path = f"{BUILD}:{os.environ['PATH']}"
    printed = must_run("bash", "-ec", example, cwd=world.dir, env={**os.environ, "PATH": path})
    assert printed == 2 * must_run("sha256sum", "numbers.txt", cwd=world.dir)


def test_a_large_file_survives_its_relay_and_resumes_after_its_sender_is_killed(world):
    bound = {"worker_memory_bytes": "640MiB"}  # The least that it can be.
    if LARGE_MIB <= 640:
        bound["tenant_memory_bytes"] = "32MiB"
    hub = world.gateway("global", is_global=True, **bound)
    east = world.gateway("east", regional_peers=hub.address, **bound)
    west = world.prepare("west", net_backup_links="east_gw", **bound)
    direct, relayed = world.wire(west, east), world.wire(west, hub)
    wait_until_linked(west.start(), east)
    Tracer(west, east).wait_for(hub, east)
    ends, size = Ends(world, west, east, direct), LARGE_MIB * MIB
    source, receiver = ends.file("large", size), ends.receive()
    for proxy in direct, relayed:
        proxy.bytes_per_s = size / 4  # Leaves time for each kill.

    first = ends.start(source)
    ends.wait_for_draft("large", size // 8)
    hub.kill()
    # More than a window beyond the crash, so it was sent after it.
    ends.wait_for_draft("large", max(ends.draft("large").stat().st_size + 16 * MIB, size // 2))
    peaks = {"sender": peak_mib(first)}
    first.kill()
    ends.hurry()
    assert ends.names() == [ends.draft("large").name]
    direct_before = west.link(east)["bytes_sent"]
    assert 0 < direct_before < ends.draft("large").stat().st_size

    result = json.loads(ends.start(source, "--json").output())
    assert result["sha256"] == sha256_of(source) == sha256_of(ends.inbox / "large")
    assert size // 2 <= result["resumed_at"] < size
    resent = west.link(east)["bytes_sent"] - direct_before
    assert resent < 1.01 * (size - result["resumed_at"]) + 8 * MIB
    assert ends.names() == ["large"]
    peaks["receiver"] = peak_mib(receiver)
    assert max(peaks.values()) < 64 or IS_SANITIZED
    peaks |= {"west": peak_mib(west.process), "east": peak_mib(east.process)}
    report(f"{size} bytes", f"resumed at {result['resumed_at']}, then {resent}; peak MiB {peaks}")


def test_many_senders_with_many_files_of_odd_names(world, linked):
    names = ["a b", "line\nfeed", os.fsdecode(b"\xff\xfe"), "\x1b[2J", "-n", ".hidden", "x" * 255]
    odd = [linked.file(name, size) for size, name in enumerate(names)]
    odd[1].chmod(0o600)
    odd[2].chmod(0o4777)
    others = [linked.file(f"f{n}", MIB + n, n) for n in range(20)]
    receiver = linked.receive("--count", len(odd + others), "--json", umask=0o022)
    senders = [linked.start(*odd), *(linked.start(path, "--hash", "md5") for path in others)]
    printed = senders[0].output()
    assert printed.count(b"\n") == len(odd) and b"\x1b" not in printed
    for path, sender in zip(others, senders[1:]):
        assert sender.output().split()[0].decode() == hashlib.md5(path.read_bytes()).hexdigest()
    results = [json.loads(line) for line in receiver.output().splitlines()]
    assert {(result["state"], result["peer"]) for result in results} == {("stored", "west_gw")}
    assert [result["name_base64"] for result in results if "name_base64" in result] == ["//4="]
    assert linked.names() == sorted(path.name for path in odd + others)
    assert all(linked.has(path) for path in odd + others)
    assert [(linked.inbox / name).stat().st_mode & 0o7777 for name in names[1:3]] == [0o600, 0o755]
    assert "\r" not in receiver.log() + senders[1].log()


def test_what_cannot_be_sent_is_named_and_stops_no_other(world, local):
    local.receive()
    good = local.file("good", 10)
    os.mkfifo(world.dir / "fifo")
    result = local.send(world.dir / "missing", world.dir / "fifo", good)
    assert result.returncode == 1 and local.names() == ["good"]
    for cause in b"/missing: No such file", b"fifo: it is not":
        assert cause in result.stderr
    for wrong in [good], ["--name", "../up"], ["--name", ""], ["--hash", "crc"]:
        assert local.send(good, *wrong).returncode == 2
    assert local.send(good, "--name", "other").returncode == 0
    assert local.names() == ["good", "other"]
    assert b"cannot receive into" in local.east.cli("file", "receive", good).stderr


def test_the_sender_says_when_nobody_takes_files(local):
    source = local.file("f", 1)
    local.east.serve("echo")
    for to, cause in [
        ("east", b"there is no receiver east_files"),
        ("nowhere", b"there is no receiver nowhere_files"),
        ("east_gw", b"east_gw does not take files"),
        ("east_echo", b"east_echo does not take files"),
    ]:
        result = local.west.cli("file", "send", source, "--to", to, "--wait-ms", 0)
        assert result.returncode == 1 and cause in result.stderr
    sender = local.start(source, "--wait-ms", 60_000)
    sender.wait_for_log("waiting: no such node")
    local.receive()
    assert sender.wait() == 0


def test_the_receiver_keeps_to_its_folder(world, local):
    receiver = local.receive("--overwrite")
    outside = world.dir / "outside"
    outside.write_text("mine")
    names = ["../outside", str(outside), "..", ".", "", "a\0b", "x" * 256, local.draft("f").name]
    names += ["/", "../", "a/../../new/", "a/../../outside", "a//b", "a/./b", "a/" * 2048]
    for turn, name in enumerate(names):
        offer = {"version": 1, "transfer": turn, "name_hex": name.encode().hex(), "hash": "md5"}
        offer["digest"] = hashlib.md5().hexdigest()
        answer = local.west.cli("rpc", "east_files", "file.transfer", json.dumps(offer))
        assert json.loads(answer.stdout)["state"] == "failed", name
    assert local.west.cli("rpc", "east_files", "file.transfer", "[").returncode == 1
    assert local.names() == []

    (local.inbox / "link").symlink_to(outside)
    local.draft("soft").symlink_to(outside)
    local.draft("hard").hardlink_to(outside)
    (local.inbox / "folder").mkdir()
    source = local.file("source", 4)
    for name, status in {"link": 0, "soft": 1, "hard": 1, "folder": 1}.items():
        assert local.send(source, "--name", name).returncode == status
    assert outside.read_text() == "mine" and not (local.inbox / "link").is_symlink()
    receiver.signal(signal.SIGTERM)
    assert receiver.wait() == 0


def test_a_folder_is_not_received_through_a_link(world, local):
    local.receive("--overwrite")
    outside, source = world.dir / "outside", world.dir / "tree"
    for folder in outside, source / "link/deeper", source / "file", local.inbox / "tree":
        folder.mkdir(parents=True)
    (outside / "f").write_text("mine")
    for name in "link/f", "link/deeper/g", "file/f", "good":
        (source / name).write_text("mine" if name == "link/f" else name)
    (local.inbox / "tree/link").symlink_to(outside)
    (local.inbox / "tree/file").touch()
    (local.inbox / "top").symlink_to(outside)
    result = local.send(source, "--json")
    states = {r["name"]: r["state"] for r in map(json.loads, result.stdout.splitlines())}
    assert result.returncode == 1 and states.pop("tree/good") == "stored"
    assert set(states.values()) == {"failed"} and "tree/link/f" in states
    assert b"tree/link is a file or a link" in result.stderr
    assert local.send(source, "--name", "top").returncode == 1
    assert os.listdir(outside) == ["f"] and (outside / "f").read_text() == "mine"


def test_a_folder_arrives_whole_and_resumes(world, linked):
    source = world.dir / "tree"
    for folder in "a/b", "empty", "private":
        (source / folder).mkdir(parents=True)
    (source / "private").chmod(0o700)
    sizes = {"a/b/large": 2 * MIB, "a/x y": 0, "private/.key": 5}
    for name, size in sizes.items():
        make_file(source / name, size)
    receiver = linked.receive("--count", 3, umask=0o022)
    linked.draft("tree/a/b/large").write_bytes((source / "a/b/large").read_bytes()[:MIB])
    printed = linked.send(f"{source}/", "--json").stdout
    resumed = {r["name"]: r["resumed_at"] for r in map(json.loads, printed.splitlines())}
    assert resumed == {"tree/a/b/large": MIB, "tree/a/x y": 0, "tree/private/.key": 0}
    must_run("sha256sum", "--check", cwd=world.dir, input=receiver.output())
    must_run("diff", "-r", source, linked.inbox / "tree")
    assert (linked.inbox / "tree/private").stat().st_mode & 0o777 == 0o700
    assert linked.names() == ["tree"]

    linked.receive()
    (source / "link").symlink_to(world.dir)
    os.mkfifo(source / "pipe")
    (source / "z").write_text("new")
    again = linked.send(".", cwd=source)
    assert again.returncode == 1 and again.stderr.count(b"already there") == 3
    assert b"tree/link: it is a symbolic link" in again.stderr
    assert b"tree/pipe: it is not a regular file" in again.stderr
    assert sorted(os.listdir(linked.inbox / "tree")) == ["a", "empty", "private", "z"]


def test_holes_stay_holes_and_do_not_cross_the_link(world, linked):
    source = world.dir / "sparse"
    with open(source, "wb") as file:
        for offset in 5 * MIB + 1, 30 * MIB:
            file.seek(offset)
            file.write(b"data")
        file.truncate(64 * MIB + 3)
    if source.stat().st_blocks * 512 > MIB:
        pytest.skip("this file system has no holes")
    linked.receive()
    linked.draft("sparse").write_bytes(bytes(1000))  # An earlier attempt ended within a hole.
    assert json.loads(linked.send(source, "--json").stdout)["resumed_at"] == 1000
    assert linked.has(source) and (linked.inbox / "sparse").stat().st_blocks * 512 < MIB
    assert linked.west.link(linked.east)["bytes_sent"] < MIB


def test_standard_input_is_sent_under_a_name(world, local):
    source = local.file("source", 3 * MIB)
    content = source.read_bytes()
    never_ending, writer = os.pipe()
    for end in never_ending, writer:
        world.cleanup.callback(os.close, end)
    result = local.send("-", "--name", "f", "--wait-ms", 0, stdin=never_ending)
    assert result.returncode == 1 and b"there is no receiver" in result.stderr
    assert local.send("-", input=b"").returncode == 2

    local.receive()
    local.draft("piped").write_bytes(content[:MIB])
    scratch = world.dir / "scratch"
    piped = {"input": content, "env": {**os.environ, "TMPDIR": str(scratch)}}
    assert b"see TMPDIR" in local.send("-", "--name", "piped", **piped).stderr
    scratch.mkdir()
    result = local.send("-", "--name", "piped", "--json", **piped)
    assert json.loads(result.stdout)["resumed_at"] == MIB and os.listdir(scratch) == []
    assert local.send("-", "--name", "empty", input=b"").returncode == 0
    for name, offset in ("whole", 0), ("rest", 7):
        with open(source, "rb", buffering=0) as file:
            file.seek(offset)
            assert local.send("-", "--name", name, stdin=file).returncode == 0
    arrived = {name: (local.inbox / name).read_bytes() for name in local.names()}
    assert arrived == {"piped": content, "empty": b"", "whole": content, "rest": content[7:]}

    arguments = command(local.west, "send", "-", "--name", "cut", "--to", "east")
    sender = world.spawn("send", *arguments, stdin=subprocess.PIPE)
    with sender.child.stdin as pipe:
        pipe.write(content)  # More than a pipe holds, so the sender is reading.
        pipe.flush()
        sender.signal(signal.SIGINT)
        assert sender.wait() == 1 and "cut" not in local.names()


def test_a_file_is_replaced_only_when_asked(world, linked):
    receiver = linked.receive()
    source = linked.file("f", 1000)
    assert linked.send(source).returncode == 0
    again = linked.send(source)
    assert again.returncode == 0 and b"already there" in again.stderr
    before = source.read_bytes()
    (linked.inbox / "dangling").symlink_to(world.dir / "outside")
    for name, size in ("f", 1000), ("f", 5), ("dangling", 5):
        result = linked.send(linked.file(name, size, seed=1))
        assert result.returncode == 1 and b"--overwrite" in result.stderr
    assert (linked.inbox / "f").read_bytes() == before and not (world.dir / "outside").exists()

    sender = linked.start_slowly(linked.file("late", 24 * MIB))
    (linked.inbox / "late").write_text("mine")
    linked.hurry()
    assert sender.wait() == 1 and (linked.inbox / "late").read_text() == "mine"
    assert linked.names() == ["dangling", "f", "late"]

    receiver.signal(signal.SIGINT)
    assert receiver.wait() == 0
    linked.receive("--overwrite")
    assert linked.send(linked.file("f", 1000, seed=2)).returncode == 0 and linked.has(source)


def test_ctrl_c_and_a_source_that_changes(linked):
    receiver = linked.receive()
    source = linked.file("f", 24 * MIB)
    sender = linked.start_slowly(source)
    sender.signal(signal.SIGINT)
    assert sender.wait() == 1 and "the same command resumes" in sender.log()
    receiver.wait_for_log("f: unfinished, as the sender left")

    sender = linked.start(source)
    sender.wait_for_log("resuming at byte")
    with open(source, "r+b") as file:
        file.write(b"changed")
    linked.hurry()
    assert sender.wait() == 1 and "changed while it was being read" in sender.log()
    assert linked.names() == [linked.draft("f").name]

    result = linked.send(source)
    assert b"copy differs" in result.stderr and linked.has(source) and linked.names() == ["f"]


@pytest.mark.parametrize("victim", ["receiver", "east", "west"])
def test_the_sender_resumes_by_itself_after_a_crash(linked, victim):
    receiver = linked.receive()
    source = linked.file("f", 24 * MIB)
    sender = linked.start_slowly(source)
    if victim == "receiver":
        receiver.kill()
        linked.receive()
    else:
        getattr(linked, victim).kill()
        getattr(linked, victim).start()
    linked.hurry()
    assert sender.wait() == 0 and linked.has(source)


def test_the_sender_fails_without_the_receivers_word(linked):
    receiver = linked.receive()
    sender = linked.start_slowly(linked.file("f", 24 * MIB), "--timeout-ms", 1500)
    receiver.kill()
    linked.hurry()
    assert sender.wait() == 1 and "gave up on east_files" in sender.log()
    assert "f" not in linked.names()


def test_a_receiver_that_stalls_is_not_evicted_and_slows_nobody_else(world, bridge):
    buffers = {"subscriber_buffer_bytes": "3MiB", "flow_window_bytes": "2MiB"}
    ends = Ends(world, *bridge(dataplane_shards=1, **buffers))
    receiver, source = ends.receive("--window-mib", 2), ends.file("f", 24 * MIB)
    sender = ends.start_slowly(source)
    receiver.signal(signal.SIGSTOP)
    ends.hurry()
    other = ends.east.subscribe("other", "--bytes", 16 * MIB)
    ends.west.publish(bytes(16 * MIB), "other", "--chunk", 65536)
    assert other.wait() == 0
    (stalled,) = (s for s in ends.east.status()["subscriptions"] if s["topic"] != "other")
    assert stalled["behind_bytes"] < 2 * MIB
    receiver.signal(signal.SIGCONT)
    assert sender.wait() == 0 and ends.has(source)


def test_a_write_that_fails_is_told_at_both_ends(local):
    receiver = local.receive("--count", 2)
    resource.prlimit(receiver.child.pid, resource.RLIMIT_FSIZE, (MIB, MIB))
    result = local.send(local.file("large", 20 * MIB), local.file("small", 10))
    cause = "large: the receiver cannot write it: File too large"
    assert result.returncode == 1 and cause in result.stderr.decode()
    assert receiver.wait() == 1 and cause in receiver.log()
    assert local.names() == ["small"]


def test_a_full_disk_is_told_at_both_ends(world, linked):
    linked.inbox.mkdir()
    if run("mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", linked.inbox).returncode != 0:
        pytest.skip("mounting a small file system needs root")
    world.cleanup.callback(must_run, "umount", linked.inbox)
    receiver = linked.receive()
    result = linked.send(linked.file("huge", 33 * MIB))
    assert result.returncode == 1 and b"needs 34603008 bytes and has 33554432" in result.stderr
    sparse = linked.file("sparse", 1)
    os.truncate(sparse, 33 * MIB)
    assert linked.send(sparse).returncode == 0
    (linked.inbox / "sparse").unlink()

    sender = linked.start_slowly(linked.file("f", 24 * MIB))
    make_file(linked.inbox / "filler", 10 * MIB)
    linked.hurry()
    cause = "f: the receiver cannot write it: No space left on device"
    assert sender.wait() == 1 and cause in sender.log()
    receiver.wait_for_log(cause)
    assert linked.names() == ["filler"]


def test_only_drafts_a_week_old_are_swept(local):
    local.inbox.mkdir()
    kept = [local.draft("recent"), local.inbox / "old"]
    for path, days in zip([local.draft("old"), *kept], [8, 6, 8]):
        path.write_text("x")
        os.utime(path, (time.time() - days * 86400,) * 2)
    local.receive()
    wait_for(lambda: not local.draft("old").exists(), "the sweep")
    assert local.send(local.file("f", 0)).returncode == 0
    assert all(path.exists() for path in kept)


def test_two_receivers_in_one_folder_do_not_mix_their_writes(linked):
    linked.receive()
    linked.receive("--as", "second")
    source = linked.file("f", 24 * MIB)
    sender = linked.start_slowly(source)
    result = linked.east.cli("file", "send", source, "--to", "east_second")
    assert result.returncode == 1 and b"another receiver is writing" in result.stderr
    linked.hurry()
    assert sender.wait() == 0 and linked.has(source)


def test_a_receiver_over_tls_has_its_certificates_name(world):
    port = world.free_port()
    gateway = world.gateway("east", client_port=port)
    local = Ends(world, gateway, gateway)
    files = world.credentials("east", "archive")
    flags = [f"--{key.replace('_', '-')}={path}" for key, path in files.items()]
    flags += ["--connect", f"127.0.0.1:{port}"]
    receiver = world.spawn("receive", BUILD / "trunkline", *flags, "file", "receive", local.inbox)
    receiver.wait_for_log("receiving as east_archive")
    source = local.file("f", MIB)
    assert local.west.cli("file", "send", source, "--to", "east_archive").returncode == 0
    assert local.has(source)


def test_a_terminal_gets_a_progress_bar(world, local):
    local.receive()
    screen, terminal = pty.openpty()
    for end in screen, terminal:
        world.cleanup.callback(os.close, end)
    arguments = command(local.west, "send", local.file("f", MIB), "--to", "east")
    must_run("sh", "-c", '"$@" 2>&0', "sh", *arguments, stdin=terminal)
    shown = b""
    while not shown.endswith(b"\r\x1b[K"):
        shown += os.read(screen, 4096)
    assert re.match(rb"\r +0% \[-+\] .* f\x1b\[K", shown)


def test_a_transfer_outlasts_an_outage_in_which_both_ends_stop_waiting(world, bridge):
    west, east, proxy = bridge(unreachable_after_ms=100, dataplane_session_wait_sec=1)
    ends = Ends(world, west, east, proxy)
    source, receiver = ends.file("large", 48 * MIB), ends.receive("--count", 1)
    proxy.bytes_per_s = 8 * MIB
    sender = ends.start(source)
    ends.wait_for_draft("large", MIB)
    proxy.cut()
    west.wait_for_metric("store_held_age_seconds", 11)  # Past the receiver's patience.
    proxy.bytes_per_s = None
    proxy.restore()
    assert sender.wait() == 0 and receiver.wait() == 0 and ends.has(source)
