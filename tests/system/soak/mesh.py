"""Four gateways and their clients. West and east have no link of their own, and never restart."""

import itertools
import signal
import time

from reloading import from_file
from testbed import BUILD, wait_for, wait_until_linked

from .checker import SESSION_WAIT_S, UNREACHABLE_AFTER_S
from .journals import KEYS, Publication, Reception

# The last spans bundles. The count is odd, so that every key has every size.
SIZES = [16, 100, 1000, 5000, 20_000] * 9 + [70_000, 300_000]

# Small enough for an outage of a few seconds to pass each limit.
SETTINGS = {
    "unreachable_after_ms": 1000 * UNREACHABLE_AFTER_S,
    "dataplane_session_wait_sec": SESSION_WAIT_S,
    "link_timeout_ms": 2000,
    "drain_timeout_ms": 5000,
    "redial_max_ms": 200,
    "net_route_advertise_interval_sec": 1,
    "net_route_stale_sec": 6,
    "flow_window_bytes": "1MiB",
    "subscriber_buffer_bytes": "1MiB",
    "client_ring_bytes": "256KiB",
}

# Each gateway's own settings, and the round trip in ms to each that it dials.
LAYOUT = {
    "west": ({"workers": 2, "dataplane_shards": 3, "is_global": True}, {}),
    "north": ({"dataplane_shards": 2}, {"west": 4}),
    "south": ({"dataplane_shards": 1}, {"west": 20, "north": 10}),
    "east": ({"dataplane_shards": 2}, {"north": 30, "south": 4}),
}


class Client:
    def __init__(self, process, journal):
        self.process, self.journal = process, journal
        self._read_bytes = 0

    def read(self):
        with open(self.process.out_path, "rb") as file:
            file.seek(self._read_bytes)
            *lines, _unfinished = file.read().split(b"\n")
        for line in lines:
            self._read_bytes += len(line) + 1
            self.journal.take(line.decode())


class Mesh:
    def __init__(self, world, transport="uring"):
        """A memif joins only two ends, so with `dpdk` that is the link from north to west."""
        self.world = world
        self.links = {}  # From pairs of gateways to the proxy between them.
        named = {}
        for region, (settings, dials) in LAYOUT.items():
            proxies = {named[name]: world.proxy(named[name], rtt) for name, rtt in dials.items()}
            peers = ",".join(proxy.address for proxy in proxies.values())
            own = {"regional_peers": peers, "client_port": world.free_port(), **settings}
            if transport == "dpdk" and region in ("west", "north"):
                own |= world.memif("server" if region == "west" else "client")
            named[region] = from_file(world, region, **SETTINGS, **own)
            self.links |= {(named[region], peer): proxy for peer, proxy in proxies.items()}
        self.gateways = list(named.values())
        self.survivors = [named["west"], named["east"]]
        self.mortals = [named["north"], named["south"]]
        self.ways = {
            "rings": lambda gateway: {"socket": gateway.socket, "rings": "yes"},
            "socket": lambda gateway: {"socket": gateway.socket},
            "tls": lambda gateway, files=world.credentials("west", "soak"): {
                "address": f"127.0.0.1:{gateway.settings['client_port']}",
                **files,
            },
        }
        self.publications, self.receptions = {}, []
        self.clients = []  # Those that run.
        self._wait_for_links()
        ways = itertools.cycle(self.ways)
        self.subscribers = [self.add_subscriber(gateway, next(ways)) for gateway in self.gateways]
        self.subscribers.append(self.add_subscriber(named["east"], "rings", when_behind="drop"))
        self.subscribers += [
            self.add_subscriber(gateway, next(ways), durable="soak") for gateway in self.gateways
        ]
        self.publishers = [self.add_publisher(gateway, next(ways)) for gateway in self.gateways]

    def _add_client(self, name, journal, gateway, way, **arguments):
        arguments |= {"keys": KEYS, "sizes": " ".join(map(str, SIZES)), **self.ways[way](gateway)}
        words = [f"{key}={value}" for key, value in arguments.items()]
        process = self.world.spawn(name, BUILD / "tests/system/soak-client", *words)
        self.clients.append(Client(process, journal))
        return self.clients[-1]

    def add_publisher(self, gateway, way):
        number = len(self.publications)
        journal = self.publications[number] = Publication(number, gateway.node)
        return self._add_client(f"publisher{number}", journal, gateway, way, publisher=number)

    def add_subscriber(self, gateway, way, keys=KEYS, when_behind="wait", durable=""):
        """It wants the first `keys` keys."""
        name = f"subscriber{len(self.receptions)}"
        journal = Reception(
            f"{name} on {gateway.node}",
            gateway.node,
            self.publications,
            range(keys),
            when_behind == "drop",
            durable,
        )
        self.receptions.append(journal)
        selector = f"k < {keys}" if keys < KEYS else ""
        return self._add_client(
            name, journal, gateway, way, selector=selector, when_behind=when_behind, durable=durable
        )

    def end_client(self, client, how=signal.SIGKILL):
        """With SIGTERM, a publisher flushes first."""
        assert client.process.child.poll() is None, client.process.log()
        client.process.signal(how)
        assert client.process.wait() == (0 if how == signal.SIGTERM else -how), client.process.log()
        client.read()
        self.clients.remove(client)

    def read_journals(self):
        """Asserts that nothing has died by itself."""
        running = [gateway for gateway in self.gateways if gateway.should_be_running]
        for process in (each.process for each in running + self.clients):
            status = process.child.poll()
            assert status is None, f"{process.log_path.name} ended with {status}: {process.log()}"
        for client in self.clients:
            client.read()

    def wait_until_connected(self, client):
        def has_printed():
            self.read_journals()
            return client.process.out_path.stat().st_size > 0

        wait_for(has_printed, client.process.out_path.name)

    def _wait_for_links(self):
        for pair in self.links:
            wait_until_linked(*pair)

    def converge(self):
        """Waits until every subscriber has fresh frames of every key from every gateway.

        Returns the moment from which they count as fresh.
        """
        self.read_journals()
        self._wait_for_links()
        moment = time.monotonic()
        receptions = [c.journal for c in self.clients if isinstance(c.journal, Reception)]
        waiting = set(itertools.product(receptions, (p.journal for p in self.publishers)))

        def is_fresh(reception, publication):
            first = publication.first_after(moment)
            return first < len(publication.times) and reception.has_passed(publication, first)

        def have_all_arrived():
            self.read_journals()
            waiting.difference_update([pair for pair in waiting if is_fresh(*pair)])
            return not waiting

        try:
            wait_for(have_all_arrived, "the mesh to converge")
        except AssertionError as error:
            error.add_note(f"starved: {sorted((r.name, p.gateway) for r, p in waiting)}")
            raise
        for reception in receptions:
            reception.owed_until = moment
        return moment
