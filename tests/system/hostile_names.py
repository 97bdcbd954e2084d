"""A gateway whose peer, client and topic have names that look like markup, labels and log lines."""

import native
from testbed import MIB, wait_for, wait_until_linked

REGION = '<img src=x onerror="alert(1)">'
AGENT = '"} 1 {a="%n$(id)\u202e\u2028'
PEER = f"{REGION}_{AGENT}"
CLIENT = "<script>x()<!-- 名前\u2028error: forged"
TOPIC = b'<b id="x" \\"\xc2\x9b2J\xff'


def beset(world):
    """Returns the gateway, and its client, whose subscription is behind."""
    gateway = world.gateway("east", client_port=world.free_port())
    files = world.credentials(REGION, AGENT, "--gateway")
    peer = world.gateway("west", regional_peers=gateway.address, **files)
    peer.node = PEER
    wait_until_linked(gateway, peer)
    client = native.over_tls(gateway, world.credentials("east", CLIENT), 4096)
    world.cleanup.enter_context(client).subscribe(TOPIC, drop=True)
    with native.Client(gateway) as publisher:

        def is_behind():
            for _ in range(16):
                publisher.publish(TOPIC, bytes(MIB))
            publisher.flush()
            return gateway.metric("frames_dropped_total", reason="slow_subscriber")

        wait_for(is_behind, "the subscriber to fall behind")
    return gateway, client
