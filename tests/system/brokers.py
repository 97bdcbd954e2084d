"""What the JMS and STOMP scenarios run against: ActiveMQ as the reference, or two gateways."""

from dataclasses import dataclass

from testbed import ActiveMQ, java_stores, wait_until_linked


@dataclass
class Ports:
    openwire: int
    openwire_tls: int
    stomp: int
    stomp_tls: int


class Broker:
    """Scenarios publish at `near` and subscribe at `far`."""

    def __init__(self, world, near, far):
        self.world, self.near, self.far = world, near, far
        self.credentials = world.credentials("west", "app")
        self.stores = java_stores(world, self.credentials)


def tcp(ports, options=""):
    return f"tcp://127.0.0.1:{ports.openwire}" + (f"?{options}" if options else "")


def numbers(*span):
    return [str(number) for number in range(*span)]


def reference_broker(world):
    broker = ActiveMQ(world, "reference", tls=True, priorities=True).start()
    ports = Ports(broker.openwire_port, broker.ssl_port, broker.stomp_port, broker.stomp_ssl_port)
    return Broker(world, ports, ports)


def linked_gateways(world):
    def start(region, **settings):
        openwire, stomp = world.free_port(), world.free_port()
        gateway = world.gateway(region, openwire_port=openwire, stomp_port=stomp, **settings)
        return gateway, Ports(openwire, openwire, stomp, stomp)

    east, far = start("east")
    west, near = start("west", regional_peers=east.address)
    wait_until_linked(west, east)
    return Broker(world, near, far)
