"""Starts gateways and clients for the system tests, and ends them again."""

import json
import os
import re
import signal
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TRUNKLINE_BUILD", ROOT / "build"))
PATIENCE_S = int(os.environ.get("TRUNKLINE_PATIENCE_S", 60))
MIB = 1 << 20


def wait_for(condition, what, patience_s=PATIENCE_S):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + patience_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def run(*command, **options):
    return subprocess.run(
        [str(part) for part in command], capture_output=True, timeout=PATIENCE_S, **options
    )


def must_run(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


class Process:
    """A child whose output goes to files."""

    def __init__(self, command, stem, **options):
        self.out_path, self.log_path = Path(f"{stem}.out"), Path(f"{stem}.log")
        with open(self.out_path, "wb") as out, open(self.log_path, "wb") as log:
            self.child = subprocess.Popen(
                [str(part) for part in command],
                stdout=out,
                stderr=log,
                **{"stdin": subprocess.DEVNULL, **options},
            )

    def log(self):
        return self.log_path.read_text(errors="replace")

    def wait_for_log(self, pattern):
        def found():
            has_ended = self.child.poll() is not None
            match = re.search(pattern, self.log())
            assert match or not has_ended, f"it ended without {pattern!r}: {self.log()}"
            return match

        return wait_for(found, f"{pattern!r} in {self.log_path}")

    def signal(self, number):
        self.child.send_signal(number)

    def wait(self):
        return self.child.wait(PATIENCE_S)

    def output(self):
        """All that it printed, once it has ended with success."""
        assert self.wait() == 0, self.log() + self.out_path.read_text(errors="replace")[:1000]
        return self.out_path.read_bytes()

    def kill(self):
        self.child.kill()
        self.child.wait()


class Gateway:
    def __init__(self, world, region, settings, host, environment):
        self.world, self.region, self.host, self.environment = world, region, host, environment
        self.node = f"{region}_gw"
        self.socket = world.dir / region / "gateway.sock"
        self.settings = {
            "state_dir": self.socket.parent,
            "workers": 1,
            "broker_port": world.free_port(),
            "admin_port": world.free_port(),
            **world.credentials(region, "gw", "--gateway"),
            **settings,
        }
        self.port = self.settings["broker_port"]
        self.address = f"{self.settings.get('broker_bind_address', '127.0.0.1')}:{self.port}"
        self.process = None
        self.was_killed = False

    def launch(self):
        defines = [f"-D{key}={value}" for key, value in self.settings.items() if value is not None]
        prefix = self.host.prefix if self.host else []
        self.process = self.world.spawn(
            self.region,
            *prefix,
            BUILD / "trunklined",
            *defines,
            env={**os.environ, **self.environment},
        )
        self.was_killed = False

    def start(self):
        self.launch()
        self.process.wait_for_log("ready for clients")
        return self

    def kill(self):
        self.was_killed = True
        self.process.kill()

    def stop(self):
        self.process.signal(signal.SIGCONT)
        self.process.signal(signal.SIGTERM)
        assert self.process.wait() == 0, self.process.log()

    def get(self, path):
        url = f"http://127.0.0.1:{self.settings['admin_port']}{path}"
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with self.world.inside(self.host), opener.open(url, timeout=PATIENCE_S) as response:
            return response.read().decode()

    def status(self):
        return json.loads(self.get("/api/status"))

    def metric(self, name, **labels):
        """The sum of the series that have these labels."""
        wanted = [f'{key}="{value}"' for key, value in labels.items()]
        return sum(
            float(line.rsplit(" ", 1)[1])
            for line in self.get("/metrics").splitlines()
            if re.match(rf"trunkline_{name}[ {{]", line) and all(label in line for label in wanted)
        )

    def wait_for_metric(self, name, above=0, **labels):
        wait_for(lambda: self.metric(name, **labels) > above, f"{name} {labels} on {self.node}")

    def link(self, peer):
        return next((link for link in self.status()["links"] if link["peer"] == peer.node), {})

    def wait_for_link(self, peer, **fields):
        fields = {"state": "up", **fields}
        return wait_for(
            lambda: fields.items() <= (link := self.link(peer)).items() and link,
            f"{fields} from {self.node} to {peer.node}",
        )

    def cli(self, *arguments, **options):
        return run(BUILD / "trunkline", "--socket", self.socket, *arguments, **options)

    def publish(self, data, *arguments):
        result = self.cli("pub", *arguments, input=data)
        assert result.returncode == 0, result.stderr

    def subscribe(self, *arguments):
        subscriber = self.world.spawn(
            "sub", BUILD / "trunkline", "--socket", self.socket, "sub", *arguments
        )
        subscriber.wait_for_log("subscribed to")
        return subscriber

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.process.child.pid}/fd"))


def wait_until_linked(a, b, **fields):
    a.wait_for_link(b, **fields)
    b.wait_for_link(a, **fields)


class Load:
    """Pktgen at one gateway, and a sink that checks every byte at each of the others."""

    def __init__(self, source, *sinks, sizes="8,100,5000,70000,300000", rate=0, topic="load"):
        plan = ["--size", sizes, "--keys", 7, "--topic", topic]
        self.sinks = sinks
        self.checkers = [
            self._start("sink", sink, *plan, "--patience", PATIENCE_S) for sink in sinks
        ]
        for checker in self.checkers:
            checker.wait_for_log("subscribed")
        self.pktgen = self._start("pktgen", source, *plan, "--rate", rate)

    @staticmethod
    def _start(verb, gateway, *arguments):
        return gateway.world.spawn(
            verb, BUILD / "trunkline-perf", verb, "--socket", gateway.socket, *arguments
        )

    def wait_for_progress(self, frames=100):
        for sink in self.sinks:
            so_far = sink.metric("frames_total", stage="delivered")
            sink.wait_for_metric("frames_total", so_far + frames, stage="delivered")

    def finish(self, frames=100):
        """Ends the load, and asserts that every frame arrived once, in order and intact."""
        self.wait_for_progress(frames)
        self.pktgen.signal(signal.SIGTERM)
        sent = json.loads(self.pktgen.output())["frames_sent"]
        for checker in self.checkers:
            assert json.loads(checker.output()) == {
                "frames_sent": sent,
                "frames_received": sent,
                "complete": True,
                "lost": 0,
                "duplicated": 0,
                "reordered": 0,
                "corrupt": 0,
                "gaps": 0,
            }


def is_closed_by_peer(connection):
    """Reads to the end. False if the connection stays open."""
    connection.settimeout(PATIENCE_S)
    try:
        while connection.recv(1 << 16):
            pass
    except socket.timeout:
        return False
    except ConnectionError:
        pass
    return True
