"""What is done to the mesh. Each fault strikes at once, and returns what mends it."""

import itertools
import shutil
import signal

from reloading import edit

RELOADED = {
    "net_source_routing": ["true", "false"],
    "net_cost_routing": ["true", "false"],
    "net_route_hysteresis_ms": [0, 10],
    "net_backup_links": [None, None, "north_gw", "south_gw"],
    "broker_bridge_prefetch_data": [1, 4, 16],
    "clients_max": [64, 1024],
}
MISTAKES = [
    {"queries_max": "many"},
    {"tls_rekey_records": 1},
    {"wsapi_cert": "/nonexistent/wsapi.pem"},
    {"net_connections_min": 200},
]


class Faults:
    """Those of one episode, which it describes to the checker. Two never strike one gateway."""

    KINDS = "kill drain pause cut darken partition stall reload spoil".split()

    def __init__(self, mesh, episode, random):
        self.mesh, self.episode, self.random = mesh, episode, random
        self.story = []
        self._down, self._paused, self._broken_links = set(), set(), set()

    def strike(self, kind):
        mend = getattr(self, f"_{kind}")()
        self.episode.apart |= {
            frozenset({a.node, b.node})
            for a, b in itertools.combinations(self.mesh.gateways, 2)
            if {a, b} & self._paused or not self._has_path(a, b)
        }
        return mend

    def choose_awake(self, gateways):
        return self.random.choice([g for g in gateways if g not in self._down | self._paused])

    def _has_path(self, start, goal):
        usable = set(self.mesh.gateways) - self._down - self._paused | {start, goal}
        links = [{*p} for p in self.mesh.links if p not in self._broken_links and {*p} <= usable]
        reached = {start}
        for _ in usable:
            reached.update(*(link for link in links if link & reached))
        return goal in reached

    def _victim(self, what, gateways):
        gateway = self.choose_awake(gateways)
        self.story.append(f"{what} {gateway.region}")
        return gateway

    def _kill(self):
        gateway = self._victim("kill", self.mesh.mortals)
        self._down.add(gateway)
        self.episode.crashed.add(gateway.node)
        gateway.kill()
        return gateway.start

    def _drain(self):
        gateway = self._victim("drain", self.mesh.mortals)
        self._down.add(gateway)
        gateway.should_be_running = False
        gateway.drain()

        def restart():
            assert gateway.process.wait() == 0, gateway.process.log()
            was_cut_short = "can wait no longer" in gateway.process.log()
            (self.episode.crashed if was_cut_short else self.episode.drained).add(gateway.node)
            gateway.start()

        return restart

    def _pause(self):
        gateway = self._victim("pause", self.mesh.gateways)
        self._paused.add(gateway)
        return self._suspend(gateway.process)

    def _stall(self):
        client = self.random.choice(self.mesh.subscribers)
        self.story.append(f"stall {client.journal.name}")
        return self._suspend(client.process)

    @staticmethod
    def _suspend(process):
        process.signal(signal.SIGSTOP)
        return lambda: process.signal(signal.SIGCONT)

    def _cut(self):
        return self._break("cut", [self.random.choice(list(self.mesh.links))])

    def _darken(self):
        return self._break("hold", [self.random.choice(list(self.mesh.links))])

    def _partition(self):
        side = self.random.sample(self.mesh.gateways, self.random.choice([1, 2]))
        across = [(a, b) for a, b in self.mesh.links if (a in side) != (b in side)]
        return self._break(self.random.choice(["cut", "hold"]), across)

    def _break(self, how, pairs):
        self.story.append(" ".join([how, *(f"{a.region}-{b.region}" for a, b in pairs)]))
        self._broken_links.update(pairs)
        for pair in pairs:
            getattr(self.mesh.links[pair], how)()
        return lambda: [self.mesh.links[pair].restore() for pair in pairs]

    def _reload(self):
        gateway = self._victim("reload", self.mesh.gateways)
        renewed = self.mesh.world.credentials(gateway.region, "gw", "--gateway")
        for key in "tls_cert", "tls_key":
            shutil.copy(renewed[key], gateway.keys[key])
        edit(gateway, **{key: self.random.choice(values) for key, values in RELOADED.items()})
        self._hang_up(gateway, "ok")
        return lambda: None

    def _spoil(self):
        gateway = self._victim("reload a bad file on", self.mesh.gateways)
        mistake = self.random.choice(MISTAKES)
        edit(gateway, **mistake)
        self._hang_up(gateway, "failed")
        edit(gateway, **dict.fromkeys(mistake))
        return lambda: None

    @staticmethod
    def _hang_up(gateway, result):
        before = gateway.metric("reloads_total", result=result)
        gateway.process.signal(signal.SIGHUP)
        gateway.wait_for_metric("reloads_total", before, result=result)
