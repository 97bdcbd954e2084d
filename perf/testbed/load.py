"""Pktgen at one gateway, and a sink that checks every byte at each of some others."""

import json
import signal

from .gateway import Gateway
from .process import PATIENCE_S, Process


class Load:
    def __init__(
        self,
        source: Gateway,
        *sinks: Gateway,
        sizes: object = "8,100,5000,70000,300000",
        rate: int = 0,
        topic: str = "load",
        keys: int = 7,
    ):
        plan = ["--size", sizes, "--keys", keys, "--topic", topic]
        self.sinks = sinks
        self.checkers = [
            self._start("sink", sink, *plan, "--patience", PATIENCE_S) for sink in sinks
        ]
        for checker in self.checkers:
            checker.wait_for_log("subscribed")
        self.pktgen = self._start("pktgen", source, *plan, "--rate", rate)
        self.frames_sent = 0
        self.longest_pause_ms = 0

    @staticmethod
    def _start(verb: str, gateway: Gateway, *arguments: object) -> Process:
        return gateway.spawn(verb, "trunkline-perf", verb, "--socket", gateway.socket, *arguments)

    def wait_for_progress(self, frames: int = 100) -> None:
        for sink in self.sinks:
            so_far = sink.metric("frames_total", stage="delivered")
            sink.wait_for_metric("frames_total", so_far + frames, stage="delivered")

    def finish(self, frames: int = 100) -> None:
        """Ends the load, and asserts that every frame arrived once, in order and intact."""
        self.wait_for_progress(frames)
        self.pktgen.signal(signal.SIGTERM)
        self.frames_sent = json.loads(self.pktgen.output())["frames_sent"]
        for checker in self.checkers:
            tally = json.loads(checker.output())
            self.longest_pause_ms = max(self.longest_pause_ms, tally.pop("longest_pause_ms"))
            assert tally == {
                "frames_sent": self.frames_sent,
                "frames_received": self.frames_sent,
                "complete": True,
                **dict.fromkeys(["lost", "duplicated", "reordered", "corrupt", "gaps"], 0),
            }, tally
