"""The stock ActiveMQ Java client, in one JVM that the tests drive."""

import base64
import dataclasses
import json
import socket
from pathlib import Path

from testbed import PATIENCE_S
from testbed.java import QUICK_START, java_command

KINDS = {str: "text", bytes: "bytes", dict: "map", list: "stream", type(None): "empty"}


class JmsError(Exception):
    """What the client threw: the class and message of the exception, then those of its causes."""


@dataclasses.dataclass
class Message:
    """The body's type gives the kind, unless that is set, as it must be for "object".

    A value in the properties or the body is a str, bool, bytes or None, or else names its Java
    type: {"integer": 1}, and likewise byte, short, long, float, double and character.
    """

    body: object = None
    properties: dict = dataclasses.field(default_factory=dict)
    kind: str = ""
    priority: int = 4
    correlation_id: str | None = None
    reply_to: str | None = None  # Such as "topic://replies".
    type: str | None = None
    # Sending sets the rest, and == ignores them.
    id: str = dataclasses.field(default="", compare=False)
    destination: str = dataclasses.field(default="", compare=False)
    timestamp: int = dataclasses.field(default=0, compare=False)
    expiration: int = dataclasses.field(default=0, compare=False)
    persistent: bool = dataclasses.field(default=False, compare=False)
    redelivered: bool = dataclasses.field(default=False, compare=False)
    deliveries: int = dataclasses.field(default=1, compare=False)
    first_of_group: bool = dataclasses.field(default=False, compare=False)
    compressed: bool = dataclasses.field(default=False, compare=False)

    def __post_init__(self):
        self.kind = self.kind or KINDS[type(self.body)]


def as_messages(items):
    return [item if isinstance(item, Message) else Message(item) for item in items]


def encode(value):
    if isinstance(value, Message):
        return vars(value)
    return {"base64": base64.b64encode(value).decode()}


def decode(fields):
    return base64.b64decode(fields["base64"]) if fields.keys() == {"base64"} else fields


class JmsPeer:
    def __init__(self, world):
        self.world = world
        self.clients = []
        self.start()

    def start(self):
        ours, theirs = socket.socketpair()
        command = java_command(Path(__file__).with_name("JmsPeer.java"), *QUICK_START)
        with ours, theirs:
            self.process = self.world.spawn("jms", *command, stdin=theirs)
            ours.settimeout(PATIENCE_S)
            self.stream = self.world.cleanup.enter_context(ours.makefile("rw", encoding="utf-8"))

    def ask(self, verb, **fields):
        request = json.dumps({"verb": verb, **fields}, default=encode)
        try:
            print(request, file=self.stream, flush=True)
            reply = json.loads(self.stream.readline(), object_hook=decode)
        except TimeoutError:  # The JVM is stuck in that call. Later tests get another.
            self.process.kill()
            self.clients.clear()
            self.start()
            raise
        if "error" in reply:
            raise JmsError(reply["error"])
        return reply["result"]

    def connect(self, url, user=None, password=None, stores=None, client_id=None, certificate=True):
        """`stores` is from `java_stores`. Without `certificate`, only its trust store is used."""
        fields = {"url": url, "user": user, "password": password, "client_id": client_id}
        if stores:
            fields |= {"trust_store": str(stores.trust_store), "store_password": stores.password}
            fields |= {"key_store": str(stores.key_store)} if certificate else {}
        self.clients.append(Client(self, self.ask("connect", **fields)))
        return self.clients[-1]

    def close_clients(self):
        while self.clients:
            try:
                self.clients.pop().close()
            except JmsError:  # The test has broken its connection.
                pass


class Sender:
    def send(self, destination, *messages, ttl_ms=0, persistent=False, anonymous=False):
        """Takes messages or bare bodies, and returns them with the headers that sending set.

        An `anonymous` producer names its destination only in each message.
        """
        messages = as_messages(messages)
        fields = {"ttl_ms": ttl_ms, "persistent": persistent, "anonymous": anonymous}
        sent = self.ask("send", destination=destination, messages=messages, **fields)
        return [dataclasses.replace(message, **set_) for message, set_ in zip(messages, sent)]


class Client(Sender):
    """One connection. A destination is a topic's name, or one like "queue://work"."""

    def __init__(self, peer, number):
        self.peer, self.number = peer, number

    def ask(self, verb, **fields):
        return self.peer.ask(verb, client=self.number, **fields)

    def subscribe(self, destination, selector=None, no_local=False, ack="auto", durable=None):
        """`ack` is auto, client, dups_ok, individual or transacted. `durable` is a name."""
        fields = {"selector": selector, "no_local": no_local, "ack": ack, "durable": durable}
        return Subscriber(self.peer, self.ask("subscribe", destination=destination, **fields))

    def browse(self, queue, selector=None):
        seen = self.ask("browse", destination=queue, selector=selector)
        return [Message(**fields) for fields in seen]

    def unsubscribe(self, name):
        self.ask("unsubscribe", name=name)

    def temporary_topic(self):
        return self.ask("temporary_topic")

    def temporary_queue(self):
        return self.ask("temporary_queue")

    def exceptions(self):
        """What the ExceptionListener has been given so far."""
        return self.ask("exceptions")

    def transport_events(self):
        """An "interrupted" or a "resumed" for each step that failover: has taken."""
        return self.ask("transport_events")

    def close(self):
        self.ask("close")


class Subscriber(Sender):
    """A consumer in a session of its own, in which it can also send."""

    def __init__(self, peer, number):
        self.peer, self.number = peer, number

    def ask(self, verb, **fields):
        return self.peer.ask(verb, subscriber=self.number, **fields)

    def poll(self, count=1, timeout_s=0.1):
        """Up to `count` messages; fewer if one takes longer than the timeout."""
        received = self.ask("receive", count=count, timeout_ms=round(1000 * timeout_s))
        return [Message(**fields) for fields in received]

    def take(self, count):
        received = self.poll(count, PATIENCE_S / 2)
        assert len(received) == count, f"only {len(received)} of {count} messages came"
        return received

    def bodies(self, count):
        return [message.body for message in self.take(count)]

    def receive(self):
        return self.take(1)[0]

    def acknowledge(self):
        """Acknowledges the last message received."""
        self.ask("acknowledge")

    def commit(self):
        self.ask("commit")

    def rollback(self):
        self.ask("rollback")

    def recover(self):
        self.ask("recover")

    def close(self):
        self.ask("close")
