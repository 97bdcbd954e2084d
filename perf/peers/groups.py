"""What is compared with what. "dpdk" and "uring" are Trunkline in every group."""

from dataclasses import dataclass

KIB = 1024
SIZES = [64, KIB, 16 * KIB, 256 * KIB]
OURS = "dpdk", "uring"
PEERS = {"zenoh": "Zenoh", "nats": "NATS", "activemq": "ActiveMQ", "haproxy": "HAProxy"}
OTHER = {f"other-{name}": "the other build" for name in OURS}  # Only with --against.


@dataclass(frozen=True)
class Group:
    title: str
    labels: dict[str, str]  # By system, in the order of their turns: Trunkline's in the middle.
    rivals: tuple[str, ...]  # The table gives Trunkline's ratio to these.
    frames_per_s: int = 0  # At a fixed rate, latency is the figure.
    size: int = 0  # The only one, if set.
    has_clients: bool = True
    is_keyless: bool = False
    mtu: int = 1500


GROUPS = {
    "bridge": Group(
        "Source and sink inside the bridge processes",
        {
            "other-dpdk": "Other build: dpdk",
            "ceiling-dpdk": "Ceiling: sealed",
            "dpdk": "Trunkline: dpdk",
            "zenoh": "Zenoh",
            "uring": "Trunkline: uring",
            "ceiling-uring": "Ceiling: TCP",
            "other-uring": "Other build: uring",
        },
        ("zenoh",),
        has_clients=False,
    ),
    "jumbo": Group(
        "The same, in packets of 9,000 bytes",
        {"dpdk": "Trunkline: dpdk", "ceiling-dpdk": "Ceiling: sealed"},
        (),
        size=16 * KIB,
        has_clients=False,
        mtu=9000,
    ),
    "apps": Group(
        "Application to application",
        {
            "ceiling-dpdk": "Ceiling: sealed",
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
    "keyless": Group(
        "One publisher without keys",
        {"dpdk": "Trunkline: shm, dpdk", "nats": "NATS", "uring": "Trunkline: socket, uring"},
        ("nats",),
        size=16 * KIB,
        is_keyless=True,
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
        size=KIB,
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
        for size in ([group.size] if group.size else sizes)
        for system in group.labels
        if name in groups and system in systems
    ]


def size_name(size: int) -> str:
    return f"{size} B" if size % KIB else f"{size // KIB} KiB"
