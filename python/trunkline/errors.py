"""What the package raises, apart from ValueError, TypeError and OSError."""

from .values import Gap


class Error(Exception):
    """The client stays usable after each of these."""


class Unreachable(Error, ConnectionError):
    """No connection could be made, or made again in time."""


class BadCredentials(Error):
    """A TLS file cannot be used."""


class Refused(Error):
    """The gateway said no, or one side did not accept the other's certificate."""


class ConnectionLost(Error, ConnectionError):
    """The connection ended with frames or a request in doubt."""


class TimedOut(Error, TimeoutError):
    """The call stopped waiting."""


class Interrupted(Error):
    """The wait was ended by interrupt(), stop() or close()."""


class QueueFull(Error):
    """The answer is behind deliveries that have no room: receive some, and try again."""


class NoSuchNode(Error):
    """The gateway knows no node of that name."""


class NoAnswer(Error):
    """The gateway has no route to the node, or the node did not answer it."""


class CallFailed(Error):
    """The callee said so."""


class Busy(Error):
    """A queue on the way was full. The callee has not got the call."""


class Held(Error):
    """A gateway is out of reach. Its frames are stored, and still to arrive."""


class Lost(Error):
    """Some frames will never arrive."""


class StoreFailed(Error):
    """A store is full or fails. The frames are in memory only, and may yet arrive."""


class RolledBack(Error):
    """Nothing of the transaction has taken effect."""


class MustReconnect(Error):
    """The asyncio client connects on another thread when it meets this. Programs never see it."""


class FramesMissed(Error):
    """An iteration over messages alone has come to a gap."""

    def __init__(self, gap: Gap):
        super().__init__(gap)
        self.gap = gap


# The numbers of trunkline_status.
_INVALID_ARGUMENT, _SYSTEM_ERROR, _UNREACHABLE = 2, 3, 16
_BY_STATUS = dict(
    enumerate(
        [
            Unreachable,
            BadCredentials,
            Refused,
            ConnectionLost,
            TimedOut,
            Interrupted,
            QueueFull,
            NoSuchNode,
            NoAnswer,
            CallFailed,
            Busy,
            Held,
            Lost,
            StoreFailed,
            RolledBack,
            MustReconnect,
        ],
        _UNREACHABLE,
    )
)


def error_for(status: int, reason: bytes, error_number: int) -> Exception:
    text = reason.decode(errors="replace")
    if status == _INVALID_ARGUMENT:
        return ValueError(text)
    if status == _SYSTEM_ERROR:
        return OSError(error_number, text)
    return _BY_STATUS.get(status, Error)(text)
