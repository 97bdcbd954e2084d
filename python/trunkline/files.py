"""The two ends of a file transfer. They work with `trunkline file send` and `file receive`."""

import os
from collections.abc import Callable
from typing import TypeAlias

from . import _core
from ._base import options_tuple
from .values import FileProgress, FileResult, Gateway, Path

OnProgress: TypeAlias = Callable[[FileProgress], object] | None
OnResult: TypeAlias = Callable[[FileResult], object] | None


class FileSender:
    """Sends files to one receiver: a node id, or a region for <region>_files."""

    def __init__(
        self,
        receiver: str,
        gateway: Gateway = None,
        *,
        hash: str = "sha256",
        start_timeout: float | None = 2,
        timeout: float | None = 600,
    ):
        self._core = _core.Sender(options_tuple(gateway), receiver, hash, start_timeout, timeout)

    def __enter__(self) -> "FileSender":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._core.close()

    def stop(self) -> None:
        """This send() and all later ones raise Interrupted. Any thread may call it."""
        self._core.stop()

    def send(self, path: Path, name: str = "", *, on_progress: OnProgress = None) -> FileResult:
        """Sends or resumes a file, by default under its base name. See the result's state."""
        return self._core.send(os.fsencode(path), os.fsencode(name), on_progress)


class FileReceiver:
    """Stores what any sender sends to `node`, which is <region>_<name>."""

    def __init__(
        self,
        folder: Path,
        gateway: Gateway = None,
        *,
        name: str | None = None,
        overwrite: bool = False,
        window_bytes: int = 16 << 20,
        count: int = 0,
    ):
        self._core = _core.Receiver(
            options_tuple(gateway), os.fsencode(folder), overwrite, window_bytes, count
        )
        try:
            self.node = self._core.attach(name)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "FileReceiver":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._core.close()

    def stop(self) -> None:
        """This run() and all later ones return. Any thread may call it."""
        self._core.stop()

    def run(self, *, on_result: OnResult = None, on_progress: OnProgress = None) -> None:
        """Receives until stop(), or until `count` files have arrived or failed."""
        self._core.run(on_progress, on_result)
