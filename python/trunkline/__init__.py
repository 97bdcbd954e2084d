"""The client of the Trunkline publish/subscribe gateway. For asyncio, import trunkline.aio."""

from ._base import Event
from ._core import VERSION, Message
from .client import Client
from .errors import (
    BadCredentials,
    Busy,
    CallFailed,
    ConnectionLost,
    Error,
    FramesMissed,
    Held,
    Interrupted,
    Lost,
    NoAnswer,
    NoSuchNode,
    QueueFull,
    Refused,
    RolledBack,
    StoreFailed,
    TimedOut,
    Unreachable,
)
from .files import FileReceiver, FileSender
from .values import (
    BrowseEnd,
    Call,
    Destination,
    FileProgress,
    FileResult,
    Gap,
    Kind,
    Options,
    Subscription,
    queue,
)

__version__ = VERSION
__all__ = [
    "BadCredentials",
    "BrowseEnd",
    "Busy",
    "Call",
    "CallFailed",
    "Client",
    "ConnectionLost",
    "Destination",
    "Error",
    "Event",
    "FileProgress",
    "FileReceiver",
    "FileResult",
    "FileSender",
    "FramesMissed",
    "Gap",
    "Held",
    "Interrupted",
    "Kind",
    "Lost",
    "Message",
    "NoAnswer",
    "NoSuchNode",
    "Options",
    "QueueFull",
    "Refused",
    "RolledBack",
    "StoreFailed",
    "Subscription",
    "TimedOut",
    "Unreachable",
    "queue",
]
