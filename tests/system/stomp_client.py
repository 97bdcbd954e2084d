"""A stomp.py connection whose calls wait for their receipts."""

import itertools
import queue

import stomp

from testbed import PATIENCE_S

CONNECTIONS = {"1.0": stomp.Connection10, "1.1": stomp.Connection11, "1.2": stomp.Connection12}


class StompError(Exception):
    """The server sent ERROR where another frame was due."""


class StompClient(stomp.ConnectionListener):
    """`credentials`, from `World.credentials`, turn TLS on. `options` go to stomp.py."""

    def __init__(self, port, version="1.2", credentials=None, passcode=None, **options):
        self.version = version
        self.messages, self.replies = queue.SimpleQueue(), queue.SimpleQueue()
        self.heartbeats = 0
        self.serials = itertools.count()
        address = [("127.0.0.1", port)]
        self.connection = CONNECTIONS[version](
            address, auto_content_length=False, auto_decode=False, **options
        )
        if credentials:
            self.connection.set_ssl(
                address,
                key_file=credentials.get("tls_key"),
                cert_file=credentials.get("tls_cert"),
                ca_certs=credentials["tls_ca"],
            )
        self.connection.set_listener("test", self)
        self.connection.connect(passcode and "app", passcode)
        self.connected = self.reply()

    def on_message(self, frame):
        self.messages.put(frame)

    def on_connected(self, frame):
        self.replies.put(frame)

    on_receipt = on_error = on_connected

    def on_heartbeat(self):
        self.heartbeats += 1

    def reply(self):
        frame = self.replies.get(timeout=PATIENCE_S)
        if frame.cmd == "ERROR":
            raise StompError(f"{frame.headers.get('message')}: {frame.body.decode()}")
        return frame

    def confirmed(self, call, *arguments, **keywords):
        receipt = f"receipt-{next(self.serials)}"
        call(*arguments, receipt=receipt, **keywords)
        assert self.reply().headers["receipt-id"] == receipt

    def subscribe(self, destination, headers=None, ack="auto"):
        """Returns the subscription's id."""
        name = f"subscription-{next(self.serials)}"
        self.confirmed(self.connection.subscribe, destination, id=name, ack=ack, headers=headers)
        return name

    def unsubscribe(self, name):
        self.confirmed(self.connection.unsubscribe, id=name)

    def post(self, destination, body, headers=None, **keywords):
        """Asks for no receipt. Bytes get a content-length, which is what marks them as binary."""
        length = {"content-length": len(body)} if isinstance(body, bytes) else {}
        self.connection.send(destination, body, headers={**length, **(headers or {})}, **keywords)

    def send(self, destination, body, headers=None):
        self.confirmed(self.post, destination, body, headers)

    def ack(self, message):
        names = {"1.0": ["message-id"], "1.1": ["message-id", "subscription"], "1.2": ["ack"]}
        self.confirmed(self.connection.ack, *(message.headers[key] for key in names[self.version]))

    def receive(self):
        return self.messages.get(timeout=PATIENCE_S)

    def take(self, count):
        return [self.receive() for _ in range(count)]

    def texts(self, count):
        return [message.body.decode() for message in self.take(count)]

    def close(self):
        self.connection.transport.disconnect_socket()
