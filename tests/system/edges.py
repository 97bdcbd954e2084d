"""Gateways with every listener open, and a client of wsapi from the websockets package."""

import asyncio
import json

import websockets

from raw_stomp import trusting
from testbed import PATIENCE_S, wait_until_linked

KEY = "0123456789abcdef-key"


def listeners(world):
    ports = {f"{name}_port": world.free_port() for name in ("stomp", "openwire", "wsapi")}
    return {**ports, "cresco_service_key": KEY}


def edge_gateway(world, region="east", **settings):
    return world.gateway(region, **{**listeners(world), **settings})


def edge_pair(world, **settings):
    east = edge_gateway(world, "east", is_global=True, **settings)
    west = edge_gateway(world, "west", regional_peers=east.address, **settings)
    wait_until_linked(west, east)
    return west, east


def jms_url(gateway, options=""):
    return f"tcp://127.0.0.1:{gateway.settings['openwire_port']}?{options}".rstrip("?")


def wsapi_trust(gateway, credentials=None):
    return trusting(gateway.socket.with_name("wsapi.pem"), credentials)


def stream_handshake(name, **more):
    fields = {"ident_key": "stream_name", "ident_id": name, "io_type_key": "type"}
    return json.dumps({**fields, "output_id": "output", "input_id": "output", **more})


class WebSocket:
    """Each call runs the connection's event loop until it is done."""

    def __init__(self, cleanup, url, **options):
        self.loop = asyncio.new_event_loop()
        cleanup.callback(self.loop.close)

        async def open_it():
            return await websockets.connect(url, max_size=None, close_timeout=1, **options)

        self.connection = self.run(open_it())
        cleanup.callback(lambda: self.run(self.connection.close()))

    def run(self, awaitable):
        return self.loop.run_until_complete(asyncio.wait_for(awaitable, PATIENCE_S))

    def send(self, message):
        self.run(self.connection.send(message))

    def receive(self):
        return self.run(self.connection.recv())

    def ask(self, message):
        self.send(message)
        return json.loads(self.receive())


def wsapi(cleanup, gateway, path):
    url = f"wss://localhost:{gateway.settings['wsapi_port']}/api/{path}"
    headers = {"cresco_service_key": KEY}
    return WebSocket(
        cleanup, url, host="127.0.0.1", ssl=wsapi_trust(gateway), extra_headers=headers
    )


def stream(cleanup, gateway, handshake):
    opened = wsapi(cleanup, gateway, "dataplane")
    assert opened.ask(handshake) == {"status_code": "10", "status_desc": "Listener Active"}
    return opened
