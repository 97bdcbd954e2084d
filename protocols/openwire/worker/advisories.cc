#include "protocols/openwire/worker/advisories.hh"

namespace trunkline::gateway::openwire {

void Advisories::start(const Id& consumer) {
    consumer_ = {consumer.encoded};
    if (consumer_.view() != consumer.encoded) {
        return stop();
    }
    temporaries_.watch(tenant_, watch_);
    started_at_ = temporaries_.last_serial();
    told_until_ = 0;
}

bool Advisories::write_next(Outbox& outbox) {
    while (const auto change =
               consumer_.empty() ? std::nullopt : temporaries_.after(tenant_, told_until_)) {
        told_until_ = change->serial;
        if (change->is_there || change->serial > started_at_) {
            write(outbox, destination_for(wire::Destination::of(change->name)), change->is_there);
            return true;
        }
    }
    return false;
}

void Advisories::introduce(Outbox& outbox, const Destination& reply_to) {
    const bool is_queue = reply_to.type == Type::temporary_queue;
    if (consumer_.empty() || (!is_queue && reply_to.type != Type::temporary_topic)) {
        return;
    }
    const wire::Name name = wire::name_of(
        is_queue ? wire::Kind::temporary_queue : wire::Kind::temporary_topic, reply_to.name);
    const dataplane::Temporaries::State state = temporaries_.state_of(tenant_, name.view());
    if (state == dataplane::Temporaries::State::unknown ||
        (state == dataplane::Temporaries::State::there && has_news())) {
        write(outbox, reply_to, true);
    }
}

// A message without a body, whose data structure is a DestinationInfo.
void Advisories::write(Outbox& outbox, const Destination& destination, bool is_there) {
    const Destination advisory{Type::topic, destination.type == Type::temporary_queue
                                                ? topic.substr(0, topic.find(','))
                                                : topic.substr(topic.find(',') + 1)};
    const Id producer{Type::producer_id, "ID:trunkline-advisories", 1, 1};
    Writer dispatch(outbox, Type::message_dispatch, 0);
    dispatch.encoded(consumer_.view()).destination(advisory);
    dispatch.object(Type::empty_message).zeros(4 + 1).id(producer).destination(advisory).zeros(2);
    dispatch.object(Type::message_id).zeros(1).id(producer).number(++written_).zeros(8);
    // Its transaction, group, correlation id, mode, expiry, priority, reply-to, time, type, content
    // and properties.
    dispatch.zeros(1 + 1 + 4 + 1 + 1 + 8 + 1 + 1 + 8 + 1 + 1 + 1);
    dispatch.object(Type::destination_info).zeros(4 + 1 + 1).destination(destination);
    dispatch.boolean(!is_there).zeros(8 + 1);
    dispatch.zeros(Message::brokers_fields_bytes - 1).zeros(4).end();
}

} // namespace trunkline::gateway::openwire
