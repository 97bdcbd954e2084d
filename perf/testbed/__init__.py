"""Real gateways on loopback or in network namespaces, for the demo, benchmarks and system tests."""

from .activemq import ActiveMQ
from .gateway import Gateway, wait_until_linked
from .haproxy import haproxy_pair
from .hosts import Host
from .java import JavaStores, java_stores
from .load import Load
from .nats import NatsServer
from .pair import pinned_pair
from .process import (
    BUILD,
    MIB,
    PATIENCE_S,
    ROOT,
    Process,
    must_run,
    run,
    wait_for,
    wait_until_listening,
)
from .proxy import Proxy
from .routed import Diamond, RoutedHosts
from .tunnels import Iperf, add_tunnel
from .world import World
from .zenoh import zenoh_configs

__all__ = [
    "BUILD",
    "MIB",
    "PATIENCE_S",
    "ROOT",
    "ActiveMQ",
    "Diamond",
    "Gateway",
    "Host",
    "Iperf",
    "JavaStores",
    "Load",
    "NatsServer",
    "Process",
    "Proxy",
    "RoutedHosts",
    "World",
    "add_tunnel",
    "haproxy_pair",
    "java_stores",
    "must_run",
    "pinned_pair",
    "run",
    "wait_for",
    "wait_until_linked",
    "wait_until_listening",
    "zenoh_configs",
]
