"""Child processes, and waiting on conditions."""

import os
import re
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TRUNKLINE_BUILD", ROOT / "build"))
PATIENCE_S = int(os.environ.get("TRUNKLINE_PATIENCE_S", 60))
MIB = 1 << 20

Value = TypeVar("Value")


def wait_for(condition: Callable[[], Value | None], what: str) -> Value:
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def wait_until_listening(port: int) -> None:
    """Without connecting, which would use up a server's one client."""
    entry = f"0100007F:{port:04X} 00000000:0000 0A"
    wait_for(lambda: entry in Path("/proc/net/tcp").read_text(), f"a listener on {port}")


def run(*command: object, **options: Any) -> subprocess.CompletedProcess[Any]:
    return subprocess.run(
        [str(part) for part in command], capture_output=True, timeout=PATIENCE_S, **options
    )


def must_run(*command: object, **options: Any) -> Any:
    result = run(*command, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


class Process:
    """A child whose output goes to files."""

    def __init__(self, command: Sequence[object], stem: Path, **options: Any):
        self.out_path, self.log_path = Path(f"{stem}.out"), Path(f"{stem}.log")
        options.setdefault("stdin", subprocess.DEVNULL)
        with open(self.out_path, "wb") as out, open(self.log_path, "wb") as log:
            self.child = subprocess.Popen(
                [str(part) for part in command], stdout=out, stderr=log, **options
            )

    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def wait_for_log(self, pattern: str) -> re.Match[str]:
        def found() -> re.Match[str] | None:
            has_ended = self.child.poll() is not None
            match = re.search(pattern, self.log())
            assert match or not has_ended, f"it ended without {pattern!r}: {self.log()}"
            return match

        return wait_for(found, f"{pattern!r} in {self.log_path}")

    def signal(self, number: int) -> None:
        self.child.send_signal(number)

    def wait(self) -> int:
        return self.child.wait(PATIENCE_S)

    def output(self) -> bytes:
        """All that it printed, once it has ended with success."""
        assert self.wait() == 0, self.log() + self.out_path.read_text(errors="replace")[:1000]
        return self.out_path.read_bytes()

    def kill(self) -> None:
        self.child.kill()
        self.child.wait()
