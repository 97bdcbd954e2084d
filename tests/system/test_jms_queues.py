"""Queues, wildcards, temporaries and transactions, alike from ActiveMQ and through two gateways."""

import pytest

from brokers import numbers, tcp
from jms import JmsError, Message
from testbed import MIB, Proxy, wait_for

NO_DELAY = "jms.redeliveryPolicy.initialRedeliveryDelay=0"


@pytest.fixture
def queue(topic):
    return f"queue://{topic}"


@pytest.fixture
def producer(broker, jms):
    return jms.connect(tcp(broker.near, "jms.alwaysSyncSend=true"))


@pytest.fixture
def consumer(broker, jms, topic):
    return jms.connect(tcp(broker.far, NO_DELAY), client_id=topic)


def bodies_of(messages):
    return [message.body for message in messages]


def take_between(subscribers, count):
    """What each has had, once they have had `count` between them."""
    taken = [[] for _ in subscribers]

    def have_all():
        for subscriber, own in zip(subscribers, taken):
            own += subscriber.poll(count, 0.01)
        return sum(map(len, taken)) >= count

    wait_for(have_all, f"{count} messages")
    return taken


def assert_holds_only(producer, consumer, queue, bodies):
    producer.send(queue, "last", persistent=True)
    assert consumer.subscribe(queue).bodies(len(bodies) + 1) == [*bodies, "last"]


@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.parametrize("ack", ["auto", "dups_ok"])
def test_a_queue_keeps_messages_for_a_later_consumer(producer, consumer, queue, persistent, ack):
    sent = producer.send(queue, *numbers(20), b"x" * 3 * MIB, persistent=persistent)
    subscriber = consumer.subscribe(queue, ack=ack)
    received = subscriber.take(len(sent))
    assert received == sent
    for field in "id", "destination", "persistent", "redelivered":
        assert [getattr(each, field) for each in received] == [getattr(x, field) for x in sent]
    subscriber.close()
    assert_holds_only(producer, consumer, queue, [])


def test_consumers_compete(broker, jms, producer, queue):
    url = tcp(broker.far, "jms.prefetchPolicy.all=1")
    subscribers = [jms.connect(url).subscribe(queue) for _ in range(3)]
    producer.send(queue, *numbers(30))
    taken = take_between(subscribers, 30)
    assert sorted(bodies_of(sum(taken, [])), key=int) == numbers(30)
    assert all(taken)


def test_a_consumer_without_prefetch_holds_nothing(broker, jms, producer, consumer, queue):
    puller = jms.connect(tcp(broker.far, "jms.prefetchPolicy.all=0")).subscribe(queue)
    producer.send(queue, *numbers(4))
    assert puller.bodies(1) == ["0"]
    assert consumer.subscribe(queue).bodies(3) == numbers(1, 4)


def test_a_selector_leaves_the_other_messages(producer, consumer, queue):
    producer.send(queue, *(Message(str(n), {"n": {"integer": n}}) for n in range(6)))
    assert consumer.subscribe(queue, "n >= 4").bodies(2) == ["4", "5"]
    assert_holds_only(producer, consumer, queue, numbers(4))


@pytest.mark.parametrize("persistent", [False, True])
def test_higher_priorities_come_first(producer, consumer, queue, persistent):
    messages = [Message(f"{p}{n}", priority=p) for n in "ab" for p in (1, 9, 4)]
    producer.send(queue, *messages, persistent=persistent)
    assert consumer.subscribe(queue).bodies(6) == ["9a", "9b", "4a", "4b", "1a", "1b"]


def test_a_browser_sees_all_and_takes_nothing(producer, consumer, queue):
    assert consumer.browse(queue) == []
    producer.send(queue, *(Message(str(n), {"n": {"integer": n}}) for n in range(5)))
    assert bodies_of(consumer.browse(queue)) == numbers(5)
    assert bodies_of(consumer.browse(queue, "n > 2")) == ["3", "4"]
    assert_holds_only(producer, consumer, queue, numbers(5))


def test_an_exclusive_consumer_gets_all_until_it_goes(producer, consumer, queue):
    exclusive = consumer.subscribe(f"{queue}?consumer.exclusive=true")
    other = consumer.subscribe(queue)
    producer.send(queue, "first")
    assert exclusive.bodies(1) == ["first"]
    producer.send(queue, *numbers(10))
    assert exclusive.bodies(5) == numbers(5)
    exclusive.close()
    assert other.bodies(5) == numbers(5, 10)


def test_a_group_stays_with_one_consumer(producer, consumer, queue):
    subscribers = [consumer.subscribe(queue) for _ in range(2)]
    producer.send(queue, *(Message(group, {"JMSXGroupID": group}) for group in "aabbcc" * 3))
    first, second = take_between(subscribers, 18)
    assert not set(bodies_of(first)) & set(bodies_of(second))
    assert sorted(each.body for each in first + second if each.first_of_group) == list("abc")


def test_what_is_not_acknowledged_comes_again_with_its_count(producer, consumer, queue):
    producer.send(queue, "seen", "unseen", persistent=True)
    for deliveries in 1, 2:
        subscriber = consumer.subscribe(queue, ack="client")
        assert subscriber.receive().deliveries == deliveries
        subscriber.close()
    received = consumer.subscribe(queue).take(2)
    assert [(each.body, each.redelivered) for each in received] == [
        ("seen", True),
        ("unseen", False),
    ]


@pytest.mark.parametrize("ack, left", [("client", ["2"]), ("individual", ["0", "2"])])
def test_an_acknowledgement_covers_what_its_mode_says(producer, consumer, queue, ack, left):
    producer.send(queue, *numbers(3))
    subscriber = consumer.subscribe(queue, ack=ack)
    subscriber.take(2)
    subscriber.acknowledge()
    subscriber.close()
    assert_holds_only(producer, consumer, queue, left)


def test_a_broken_connection_gives_its_messages_back(broker, jms, producer, consumer, queue):
    producer.send(queue, "job", persistent=True)
    with Proxy(broker.far.openwire) as proxy:
        jms.connect(f"tcp://{proxy.address}").subscribe(queue, ack="client").receive()
    again = consumer.subscribe(queue, "JMSRedelivered = TRUE AND JMSXDeliveryCount = 2").receive()
    assert (again.body, again.redelivered) == ("job", True)


def test_a_poisonous_message_goes_to_the_dead_letter_queue(broker, jms, producer, queue, topic):
    client = jms.connect(tcp(broker.far, f"{NO_DELAY}&jms.redeliveryPolicy.maximumRedeliveries=1"))
    producer.send(queue, Message("poison", {"test": topic}), "good", persistent=True)
    subscriber = client.subscribe(queue, ack="transacted")
    for deliveries in 1, 2:
        message = subscriber.receive()
        assert (message.body, message.deliveries) == ("poison", deliveries)
        subscriber.rollback()
    assert subscriber.bodies(1) == ["good"]
    dead = client.subscribe("queue://ActiveMQ.DLQ", f"test = '{topic}'").receive()
    assert dead.body == "poison"
    assert "RedeliveryPolicy" in dead.properties["dlqDeliveryFailureCause"]


def test_a_persistent_message_that_expires_is_a_dead_letter(producer, consumer, queue, topic):
    producer.send(queue, Message("stale", {"test": topic}), ttl_ms=200, persistent=True)
    wait_for(lambda: not consumer.browse(queue), "the expiry")
    assert_holds_only(producer, consumer, queue, [])
    assert consumer.subscribe("queue://ActiveMQ.DLQ", f"test = '{topic}'").bodies(1) == ["stale"]


@pytest.mark.parametrize(
    "pattern, expected",
    [
        ("{}.*", ["a", "b", "end"]),
        ("{}.>", ["a", "a.x", "b", "b.x.y", "end"]),
        ("{0}.*.x,{0}.end", ["a.x", "end"]),
    ],
)
@pytest.mark.parametrize("kind", ["topic", "queue"])
def test_a_wildcard_gets_each_match_under_its_own_name(
    producer, consumer, topic, kind, pattern, expected
):
    subscriber = consumer.subscribe(f"{kind}://{pattern.format(topic)}", "wanted")
    for name in "a", "a.x", "b", "b.x.y", "end":
        both = Message("no", {"wanted": False}), Message(name, {"wanted": True})
        producer.send(f"{kind}://{topic}.{name}", *both)
    received = subscriber.take(len(expected))
    assert sorted(bodies_of(received)) == expected
    assert all(each.destination == f"{kind}://{topic}.{each.body}" for each in received)
    assert subscriber.poll() == []


def test_a_composite_send_reaches_each_destination(producer, consumer, topic):
    subscriber = consumer.subscribe(topic)
    producer.send(f"queue://{topic}.a,{topic}.b,topic://{topic}", "copy", persistent=True)
    assert subscriber.bodies(1) == ["copy"]
    for name in "ab":
        assert_holds_only(producer, consumer, f"queue://{topic}.{name}", ["copy"])


def test_selectors_see_the_destination_and_the_reply_to(producer, consumer, topic):
    selector = f"JMSDestination = 'topic://{topic}.b' AND JMSReplyTo = 'queue://r'"
    subscriber = consumer.subscribe(f"{topic}.*", selector)
    for name, reply_to in ("a", "queue://r"), ("b", "queue://s"), ("b", "queue://r"):
        producer.send(f"{topic}.{name}", Message(name + reply_to, reply_to=reply_to))
    assert subscriber.bodies(1) == ["bqueue://r"]


@pytest.mark.parametrize("kind", ["temporary_queue", "temporary_topic"])
def test_a_reply_finds_a_new_temporary_destination(producer, consumer, queue, kind):
    server = consumer.subscribe(queue)
    for number in numbers(10):
        reply_to = getattr(producer, kind)()
        replies = producer.subscribe(reply_to)
        producer.send(queue, Message(number, reply_to=reply_to))
        request = server.receive()
        consumer.send(request.reply_to, f"re: {request.body}", anonymous=True)
        assert replies.bodies(1) == [f"re: {number}"]


def test_a_temporary_queue_ends_with_its_connection(producer, consumer):
    temporary = producer.temporary_queue()
    with pytest.raises(JmsError, match="another Connection"):
        consumer.subscribe(temporary)

    def is_refused():
        try:
            consumer.send(temporary, "x", anonymous=True)
        except JmsError as error:
            return "deleted" in str(error)

    wait_for(lambda: not is_refused(), "the news of it")
    producer.close()
    wait_for(is_refused, "its end")


@pytest.mark.parametrize("persistent", [False, True])
def test_sends_take_effect_at_the_commit(producer, consumer, queue, topic, persistent):
    subscribers = consumer.subscribe(queue), consumer.subscribe(topic)
    session = producer.subscribe(f"{queue}.idle", ack="transacted")
    for body, end in ("never", session.rollback), ("second", session.commit):
        for destination in queue, topic:
            session.send(destination, body, persistent=persistent)
            producer.send(destination, "first")
        assert [subscriber.bodies(1) for subscriber in subscribers] == [["first"]] * 2
        end()
    assert [subscriber.bodies(1) for subscriber in subscribers] == [["second"]] * 2


def test_acknowledgements_take_effect_at_the_commit(producer, consumer, queue):
    producer.send(queue, *numbers(4), persistent=True)
    session = consumer.subscribe(queue, ack="transacted")
    assert session.bodies(2) == numbers(2)
    session.rollback()
    assert [each.redelivered for each in session.take(2)] == [True, True]
    session.commit()
    assert session.bodies(1) == ["2"]
    session.close()
    assert_holds_only(producer, consumer, queue, ["2", "3"])


def test_a_durable_subscriber_goes_on_behind_its_commit(producer, consumer, topic):
    session = consumer.subscribe(topic, ack="transacted", durable="d")
    producer.send(topic, *numbers(3), persistent=True)
    assert session.bodies(1) == ["0"]
    session.commit()
    session.close()
    assert consumer.subscribe(topic, durable="d").bodies(2) == ["1", "2"]


def test_a_retroactive_consumer_gets_the_retained_message_first(producer, consumer, topic):
    retain = {"ActiveMQ.Retain": True}
    producer.send(topic, Message("old", retain), Message("new", retain))
    producer.send(topic, "not retained", persistent=True)  # Unconfirmed, it could still come live.
    plain = consumer.subscribe(topic)
    retroactive = consumer.subscribe(f"{topic}?consumer.retroactive=true")
    producer.send(topic, "live")
    assert retroactive.bodies(2) == ["new", "live"]
    assert plain.bodies(1) == ["live"]


def test_a_null_text_and_half_a_surrogate_pair_stay_text(producer, consumer, queue):
    producer.send(queue, Message(None, kind="text"), "half \ud83c of one")
    received = consumer.subscribe(queue).take(2)
    assert [each.kind for each in received] == ["text", "text"]
    assert received[0].body is None
