"""One episode after another: clients come, faults strike and are mended, the mesh converges."""

import random
import signal
import time

from testbed import wait_for

from .checker import Checker, Episode
from .faults import Faults
from .footprint import early_and_late, footprint_of
from .journals import KEYS
from .mesh import Mesh

# Within unreachable_after_ms, within dataplane_session_wait_sec after that, and past both.
OUTAGES_S = [(0, 0.8), (0, 0.8), (2.5, 3.5), (2.5, 3.5), (5.5, 7)]
LONG_OUTAGE_S = (30, 90)
HEAP_GROWTH_MIB_MAX = 8  # Each lane and socket client has 1 MiB that it touches only in time.


def deal(cards, chance):
    """Without end, and each once before any comes again."""
    while True:
        yield from chance.sample(cards, len(cards))


class Soak:
    def __init__(self, world, seed, transport="uring", has_long_outages=False):
        self.random = random.Random(seed)
        outages = OUTAGES_S * 2 + [LONG_OUTAGE_S] if has_long_outages else OUTAGES_S
        self.kinds, self.outages = deal(Faults.KINDS, self.random), deal(outages, self.random)
        self.mesh = Mesh(world, transport)
        self.episodes = []
        self.converged_at = self.mesh.converge()
        self.footprints = {gateway: [] for gateway in self.mesh.survivors}

    def run(self, minutes, heap_growth_mib_max=HEAP_GROWTH_MIB_MAX):
        """Asserts that every promise held, and returns the checker's tally."""
        end = time.monotonic() + 60 * minutes
        while time.monotonic() < end:
            self._play_episode()
        for publisher in self.mesh.publishers:
            self.mesh.end_client(publisher, signal.SIGTERM)
        checker = Checker(self.episodes, self.mesh.publications, self.mesh.receptions)
        count = len(checker.broken)
        assert count == 0, "\n".join([f"{count} promises were broken:", *checker.broken[:20]])
        self._check_footprints(heap_growth_mib_max)
        return {"episodes": len(self.episodes), **dict(sorted(checker.tally.items()))}

    def _play_episode(self):
        mesh, chance = self.mesh, self.random
        episode = Episode(self.converged_at)
        faults = Faults(mesh, episode, chance)
        publisher = mesh.add_publisher(chance.choice(mesh.gateways), chance.choice(list(mesh.ways)))
        mesh.wait_until_connected(publisher)
        subscribers = [self._add_visitor(chance.choice(mesh.gateways))]
        mesh.wait_until_connected(subscribers[0])

        kinds = [next(self.kinds), *chance.sample(Faults.KINDS, chance.randrange(2))]
        outage_s = chance.uniform(*next(self.outages))
        time.sleep(chance.uniform(0, 0.1))  # To anywhere in the publishers' tick.
        episode.struck = time.monotonic()
        mends = [faults.strike(kind) for kind in kinds]
        print(f"{episode.struck:.3f}: for {outage_s:.1f} s, {', '.join(faults.story)}", flush=True)
        time.sleep(outage_s / 2)
        subscribers.append(self._add_visitor(faults.choose_awake(mesh.gateways)))
        if chance.randrange(2):
            mesh.end_client(publisher)
        time.sleep(outage_s / 2)
        for mend in chance.sample(mends, len(mends)):
            mend()

        if publisher in mesh.clients:
            mesh.end_client(publisher, signal.SIGTERM)
        self.converged_at = mesh.converge()
        episode.ended = time.monotonic()
        print(f"{episode.ended:.3f}: converged", flush=True)
        self.episodes.append(episode)
        for subscriber in subscribers:
            mesh.end_client(subscriber)
        for gateway, footprints in self.footprints.items():
            footprints.append(footprint_of(gateway))

    def _add_visitor(self, gateway):
        way, when_behind = map(self.random.choice, (list(self.mesh.ways), ["wait", "drop"]))
        return self.mesh.add_subscriber(gateway, way, self.random.randint(1, KEYS), when_behind)

    def _check_footprints(self, heap_growth_mib_max):
        for gateway, footprints in self.footprints.items():
            early, late = early_and_late(footprints)
            print(f"{gateway.node}: early, {early}; late, {late}")
            assert late.descriptors <= early.descriptors, footprints
            assert late.heap_mib <= early.heap_mib + heap_growth_mib_max, footprints
        for gateway in self.mesh.gateways:
            wait_for(lambda: gateway.metric("pool_used_bytes") == 0, f"{gateway.node}'s buffers")
