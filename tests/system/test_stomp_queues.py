"""The same over STOMP, and input that ActiveMQ forgives."""

import pytest

from brokers import numbers, tcp
from jms import Message
from raw_stomp import RawStomp, connect, frame


@pytest.fixture
def queue(topic):
    return f"/queue/{topic}"


@pytest.fixture
def log_in(cleanup):
    def make(ports, version="1.2"):
        return RawStomp(cleanup.enter_context(connect(ports.stomp))).log_in(version)

    return make


@pytest.fixture
def producer(broker, log_in):
    return log_in(broker.near)


@pytest.fixture
def consumer(broker, log_in):
    return log_in(broker.far)


def send(client, destination, *bodies, **headers):
    for body in bodies:
        client.must("SEND", {"destination": destination, **headers}, body.encode())


def post(client, command, **headers):
    """Asks for no receipt, which a message could overtake."""
    client.write(frame(command, headers))


def listen(client, destination, headers=()):
    post(client, "SUBSCRIBE", id=1, destination=destination, **dict(headers))
    return client


def texts(client, count):
    return [client.read().body.decode() for _ in range(count)]


def leave(client):
    post(client, "DISCONNECT", receipt="bye")
    while client.read().command != "RECEIPT":
        pass


@pytest.mark.parametrize("ack, left", [("client", ["2"]), ("client-individual", ["0", "2"])])
def test_what_is_not_acknowledged_comes_again(broker, log_in, producer, consumer, queue, ack, left):
    send(producer, queue, *numbers(3), persistent="true")
    listen(consumer, queue, {"ack": ack})
    messages = [consumer.read() for _ in range(3)]
    consumer.must("ACK", {"id": messages[1].headers["ack"]})
    leave(consumer)
    second = listen(log_in(broker.far), queue)
    for body in left:
        again = second.read()
        assert (again.body.decode(), again.headers["redelivered"]) == (body, "true")


def test_a_nack_makes_a_dead_letter(producer, consumer, queue, topic):
    send(producer, queue, "bad", persistent="true", test=topic)
    consumer.must("NACK", {"id": listen(consumer, queue, {"ack": "client"}).read().headers["ack"]})
    dead = listen(producer, "/queue/ActiveMQ.DLQ", {"selector": f"test = '{topic}'"}).read()
    assert (dead.body, dead.headers["original-destination"]) == (b"bad", queue)


def test_a_browser_is_told_of_the_end(producer, consumer, queue):
    send(producer, queue, *numbers(2))
    assert texts(listen(consumer, queue, {"browser": "true"}), 2) == numbers(2)
    assert consumer.read().headers["browser"] == "end"
    assert texts(listen(producer, queue), 2) == numbers(2)


def test_sends_take_effect_at_the_commit(producer, consumer, queue):
    for name in "aborted", "committed":
        producer.must("BEGIN", {"transaction": name})
        send(producer, queue, name, name, transaction=name, persistent="true")
    send(producer, queue, "first", persistent="true")
    producer.must("ABORT", {"transaction": "aborted"})
    producer.must("COMMIT", {"transaction": "committed"})
    send(producer, queue, "last", persistent="true")
    assert texts(listen(consumer, queue), 4) == ["first", "committed", "committed", "last"]


def test_acknowledgements_take_effect_at_the_commit(broker, log_in, producer, consumer, queue):
    send(producer, queue, *numbers(2), persistent="true")
    listen(consumer, queue, {"ack": "client-individual"})
    for message in [consumer.read(), consumer.read()]:
        name = message.body.decode()
        consumer.must("BEGIN", {"transaction": name})
        consumer.must("ACK", {"id": message.headers["ack"], "transaction": name})
    consumer.must("COMMIT", {"transaction": "0"})
    leave(consumer)
    assert texts(listen(log_in(broker.far), queue), 1) == ["1"]


@pytest.mark.parametrize("replies", ["/temp-queue/replies", "/temp-topic/replies"])
def test_a_reply_finds_a_temporary_destination(producer, consumer, queue, replies):
    producer.must("SUBSCRIBE", {"id": 1, "destination": replies})
    send(producer, queue, "request", **{"reply-to": replies})
    send(consumer, listen(consumer, queue).read().headers["reply-to"], "reply")
    reply = producer.read()
    assert (reply.body, reply.headers["destination"]) == (b"reply", replies)


def test_a_message_names_the_topic_that_a_wildcard_matched(producer, consumer, topic):
    consumer.subscribe(f"{topic}.>")
    producer.send(f"{topic}.a.b")
    assert consumer.read().headers["destination"] == f"/topic/{topic}.a.b"


@pytest.mark.parametrize("written", ["/topic/{}?consumer.prefetchSize=10", " /topic/{} "])
def test_options_and_spaces_are_no_part_of_a_name(producer, consumer, topic, written):
    consumer.must("SUBSCRIBE", {"id": 1, "destination": written.format(topic)})
    producer.send(topic, b"found")
    assert consumer.read().body == b"found"


def test_a_name_without_a_prefix_is_a_queue(producer, consumer, queue, topic):
    send(producer, topic, "job")
    assert texts(listen(consumer, queue), 1) == ["job"]


def test_loose_values_are_taken(producer, consumer, topic):
    consumer.subscribe(topic, {"activemq.noLocal": "False", "ack": "Client"})
    producer.send(topic, b"x", {"priority": 10, "expires": -1})
    assert consumer.read().headers["priority"] == "9"


def test_version_1_1_takes_carriage_returns(broker, log_in, consumer, topic):
    consumer.subscribe(topic)
    log_in(broker.near, "1.1").write(f"SEND\r\ndestination:/topic/{topic}\r\n\r\nx\0".encode())
    assert consumer.read().body == b"x"


def test_version_1_0_takes_two_subscriptions_without_ids(broker, log_in, producer, topic):
    consumer = log_in(broker.far, "1.0")
    for name in "ab":
        consumer.must("SUBSCRIBE", {"destination": f"/topic/{topic}.{name}"})
    for name in "ab":
        producer.send(f"{topic}.{name}", name.encode())
    assert sorted(texts(consumer, 2)) == ["a", "b"]


def test_an_error_has_no_content_length(producer):
    """With both that and a content-type, npm's stompit dies."""
    error = producer.ask("SEND")
    assert error.command == "ERROR" and "content-length" not in error.headers


def test_a_double_is_written_as_java_writes_it(broker, jms, consumer, topic):
    consumer.subscribe(topic)
    values = {"whole": {"double": 5.0}, "large": {"double": 1e21}, "small": {"float": 0.25}}
    jms.connect(tcp(broker.near)).send(topic, Message("x", values))
    headers = consumer.read().headers
    assert [headers[name] for name in values] == ["5.0", "1.0E21", "0.25"]
