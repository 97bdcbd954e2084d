"""Real gateways on loopback or in network namespaces, for the demo, benchmarks and system tests."""

from .gateway import Gateway, wait_until_linked
from .hosts import Host
from .load import Load
from .process import BUILD, MIB, PATIENCE_S, ROOT, Process, must_run, run, wait_for
from .proxy import Proxy
from .routed import RoutedHosts
from .world import World

__all__ = [
    "BUILD",
    "MIB",
    "PATIENCE_S",
    "ROOT",
    "Gateway",
    "Host",
    "Load",
    "Process",
    "Proxy",
    "RoutedHosts",
    "World",
    "must_run",
    "run",
    "wait_for",
    "wait_until_linked",
]
