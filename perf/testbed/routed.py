"""Gateways behind a router, in network namespaces."""

from typing import Any

from .gateway import Gateway, wait_until_linked
from .hosts import Host
from .process import BUILD, wait_for
from .world import World


class RoutedHosts:
    """Host n has 10.n.1.1 for its kernel, and 10.n.2.1 for DPDK if a driver is named."""

    def __init__(self, world: World, driver: str | None, **settings: Any):
        self.world, self.driver, self.settings, self.count = world, driver, settings, 0
        self.router = self.add_router("router")

    def add_router(self, name: str) -> Host:
        router = self.world.host(name)
        router.run("sysctl -qw net.ipv4.ip_forward=1")
        return router

    def add_far_router(
        self, bits_per_s: int = 0, queue_bytes: int = 1 << 22, rtt_ms: float = 0, *flags: str
    ) -> Host:
        """Behind a token bucket, a delay line, or both. `flags` are the line's."""
        far = self.add_router("far")
        line = self.world.host("line") if rtt_ms else None
        if line is None:
            self.router.connect("wan", "10.9.0.1/24", far, "wan", "10.9.0.2/24")
        for router, name, own, other in (self.router, "near", 1, 2), (far, "far", 2, 1):
            if line:
                router.connect("wan", f"10.9.0.{own}/24", line, name, None)
                router.run("ethtool -K wan tx off tso off gso off")
            router.run(f"ip route add default via 10.9.0.{other}")
            if bits_per_s:
                bucket = f"rate {bits_per_s} burst {min(max(bits_per_s // 1000, 1600), 16384)}"
                router.run(f"tc qdisc add dev wan root tbf {bucket} limit {queue_bytes}")
        if line:
            command = [BUILD / "trunkline-perf", "delay-line", "near", "far", *flags]
            self.line = self.world.spawn("line", *line.prefix, *command, f"--delay={rtt_ms / 2}")
            self.line.wait_for_log("joined")
        return far

    def prepare(
        self, region: str, *peers: Gateway, router: Host | None = None, **settings: Any
    ) -> Gateway:
        self.count += 1
        host, net, router = self.world.host(region), f"10.{self.count}", router or self.router
        host.connect("kernel", f"{net}.1.1/24", router, f"{region}-k", f"{net}.1.254/24")
        host.run(f"ip route add default via {net}.1.254")
        if self.driver:
            host.connect("fast", None, router, region, f"{net}.2.254/24")
            settings["dpdk_device"] = f"net_{self.driver}0,iface=fast"
            settings.update(dpdk_address=f"{net}.2.1/24", dpdk_router=f"{net}.2.254")
        settings["regional_peers"] = ",".join(peer.address for peer in peers)
        return self.world.prepare(
            region, host=host, broker_bind_address=f"{net}.1.1", **self.settings, **settings
        )

    def gateway(self, region: str, *peers: Gateway, **settings: Any) -> Gateway:
        return self.prepare(region, *peers, **settings).start()


class Diamond:
    """West and east, each linked to two relays and not to each other."""

    def __init__(self, world: World, transport: str, **settings: Any):
        driver = "af_xdp" if transport == "dpdk" else None
        self.hosts = RoutedHosts(world, driver, net_infer_connections=False, **settings)
        self.relays = [self.hosts.gateway(name) for name in ("north", "south")]
        self.east, self.west = (self.hosts.gateway(name, *self.relays) for name in ("east", "west"))
        for relay in self.relays:
            for end in self.east, self.west:
                wait_until_linked(relay, end, transport=transport)
        wait_for(lambda: self.west.route(self.east).get("spares"), "a spare")

    def cut_the_route(self) -> None:
        """A black hole in its far link, of which the origin can only learn from others."""
        relay = [each.node for each in self.relays].index(self.west.route(self.east)["path"][0])
        ends = f"10.{relay + 1}.0.0/16", "10.3.0.0/16"
        self.hosts.router.drop_forwarded(
            *(f"ip saddr {source} ip daddr {target}" for source, target in (ends, ends[::-1]))
        )
