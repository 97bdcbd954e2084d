"""What is compared with what. "dpdk" and "uring" are Trunkline in every group."""

from dataclasses import dataclass

KIB = 1024
SIZES = [64, KIB, 16 * KIB, 256 * KIB]
OURS = "dpdk", "uring"
PEERS = {"zenoh": "Zenoh", "nats": "NATS", "activemq": "ActiveMQ", "haproxy": "HAProxy"}


@dataclass(frozen=True)
class Group:
    title: str
    labels: dict[str, str]  # By system, in the order of their turns: Trunkline's in the middle.
    rivals: tuple[str, ...]  # The table gives Trunkline's ratio to these.
    frames_per_s: int = 0  # At a fixed rate, latency is the figure, and the size is fixed too.


GROUPS = {
    "bridge": Group(
        "Source and sink inside the bridge processes",
        {
            "ceiling-dpdk": "Ceiling: memif",
            "dpdk": "Trunkline: dpdk",
            "zenoh": "Zenoh",
            "uring": "Trunkline: uring",
            "ceiling-uring": "Ceiling: TCP",
        },
        ("zenoh",),
    ),
    "apps": Group(
        "Application to application",
        {
            "ceiling-dpdk": "Ceiling: memif",
            "dpdk": "Trunkline: shm, dpdk",
            "nats": "NATS",
            "zenoh": "Zenoh",
            "uring": "Trunkline: socket, uring",
            "ceiling-uring": "Ceiling: socket, TCP",
            "haproxy": "HAProxy",
            "activemq": "ActiveMQ",
        },
        ("nats", "zenoh"),
    ),
    "latency": Group(
        "One way at 10,000 frames/s of 1 KiB",
        {
            "dpdk": "Trunkline: shm, dpdk",
            "nats": "NATS",
            "zenoh": "Zenoh",
            "uring": "Trunkline: socket, uring",
            "activemq": "ActiveMQ",
        },
        ("nats", "zenoh"),
        frames_per_s=10_000,
    ),
    "stomp": Group(
        "STOMP clients",
        {
            "activemq": "ActiveMQ",
            "dpdk": "Trunkline: dpdk",
            "uring": "Trunkline: uring",
            "nats": "NATS",
        },
        ("activemq", "nats"),
    ),
}


@dataclass(frozen=True)
class Case:
    group: str
    size: int
    system: str

    @property
    def label(self) -> str:
        return GROUPS[self.group].labels[self.system]

    @property
    def frames_per_s(self) -> int:
        return GROUPS[self.group].frames_per_s

    def __str__(self) -> str:
        return f"{self.group}, {size_name(self.size)}, {self.label}"


def choose_cases(groups: list[str], sizes: list[int], systems: list[str]) -> list[Case]:
    return [
        Case(name, size, system)
        for name, group in GROUPS.items()
        for size in ([KIB] if group.frames_per_s else sizes)
        for system in group.labels
        if name in groups and system in systems
    ]


def size_name(size: int) -> str:
    return f"{size} B" if size % KIB else f"{size // KIB} KiB"
