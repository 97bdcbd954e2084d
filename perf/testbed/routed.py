"""Gateways behind a router, in network namespaces."""

from typing import Any

from .gateway import Gateway
from .hosts import Host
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
