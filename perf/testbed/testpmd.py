"""dpdk-testpmd on one memif, driven through its prompt."""

import os
import re
import subprocess
from dataclasses import dataclass

from .process import wait_for
from .world import World


@dataclass
class PortStats:
    rx_packets: int
    rx_bytes: int
    tx_packets: int


class Testpmd:
    """It is the memif's client, so the gateway must be running."""

    __test__ = False

    def __init__(self, world: World, name: str, socket: str, *options: str):
        cores = ",".join(map(str, sorted(os.sched_getaffinity(0))))
        self.process = world.spawn(
            name,
            *("stdbuf", "-oL", "dpdk-testpmd", f"--lcores=0@({cores}),1@({cores})"),
            *("--no-pci", "--no-huge", "-m", 64, "--no-shconf", "--no-telemetry"),
            f"--file-prefix={name}",
            f"--vdev=net_memif0,role=client,rsize=13,socket={socket},mac=02:00:00:00:00:01",
            *("--", "--interactive", "--total-num-mbufs=4096", "--no-mlockall", "--no-flush-rx"),
            *("--port-topology=loop", *options),
            stdin=subprocess.PIPE,
            env={**os.environ, "RUNTIME_DIRECTORY": str(world.dir)},
        )
        wait_for(lambda: "up" in self.ask("show port info 0", r"Link status: (\w+)"), "its link")

    def ask(self, command: str, answer: str) -> tuple[str, ...]:
        """Returns the groups of `answer`, once testpmd has printed it."""
        assert self.process.child.stdin
        known = self.process.out_path.stat().st_size
        self.process.child.stdin.write(f"{command}\n".encode())
        self.process.child.stdin.flush()

        def printed() -> re.Match[str] | None:
            assert self.process.child.poll() is None, self.process.log()
            output = self.process.out_path.read_bytes()[known:].decode(errors="replace")
            return re.search(answer + r".*\n", output, re.DOTALL)

        return wait_for(printed, f"testpmd's answer to {command}").groups()

    def start(self) -> None:
        self.ask("start", "packet forwarding")

    def stop(self) -> None:
        self.ask("stop", "Done")

    def stats(self) -> PortStats:
        figures = r"RX-packets: (\d+).*?RX-bytes: +(\d+).*?TX-packets: (\d+)"
        return PortStats(*map(int, self.ask("show port stats 0", figures)))
