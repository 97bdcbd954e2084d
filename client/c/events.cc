#include "base/overloaded.hh"
#include "client/c/boundary.hh"
#include "client/session/kept_message.hh"

#include <forward_list>

namespace trunkline::client::c {
namespace {

struct OwnedEvent : trunkline_event {
    explicit OwnedEvent(trunkline_event_type own_type, SubscriptionId id = {})
        : trunkline_event{own_type, static_cast<std::uint32_t>(id)} {}
    OwnedEvent(const OwnedEvent&) = delete;
    virtual ~OwnedEvent() = default;

    std::uint64_t client_serial = 0;
};

struct MessageEvent final : OwnedEvent {
    static constexpr trunkline_event_type own_type = TRUNKLINE_MESSAGE;
    static constexpr std::string_view is_not = "is not a message";

    MessageEvent(const Message& from, const Session& session)
        : OwnedEvent(own_type, from.subscription()), kept(from, session.message_memory()),
          name(from.topic()) {
        const Bytes body = kept.get().body();
        fields = {{static_cast<trunkline_kind>(from.kind()), name.c_str()},
                  body.data(),
                  body.size(),
                  from.is_text(),
                  from.is_retained(),
                  from.priority(),
                  from.key_hash(),
                  from.delivery_count(),
                  from.expires_at_ms().value_or(0)};
        message = &fields;
    }

    const char* terminated(std::string_view text) { return texts.emplace_front(text).c_str(); }

    void read_properties() {
        std::vector<trunkline_property> all;
        for (const Property& from : kept.get().properties()) {
            trunkline_property to{terminated(from.name),
                                  static_cast<trunkline_type>(from.value.index())};
            std::visit(Overloaded{[&](std::integral auto number) { to.integer = +number; },
                                  [&](std::floating_point auto number) { to.real = number; },
                                  [&](std::string_view text) {
                                      to.string = terminated(text);
                                      to.string_size = text.size();
                                  }},
                       from.value);
            all.push_back(to);
        }
        properties = std::move(all);
    }

    KeptMessage kept;
    std::string name;
    trunkline_message fields{};
    // These are read only if they are asked for.
    std::optional<std::vector<trunkline_property>> properties;
    std::optional<trunkline_destination> reply_to;
    std::forward_list<std::string> texts;
};

struct GapEvent final : OwnedEvent {
    explicit GapEvent(Gap from)
        : OwnedEvent(TRUNKLINE_GAP, from.subscription), own(std::move(from)),
          cause(to_string(own.cause)),
          fields{cause.c_str(), own.frames.has_value(), own.frames.value_or(0), own.origin.c_str(),
                 own.reason.c_str()} {
        gap = &fields;
    }

    Gap own;
    std::string cause;
    trunkline_gap fields;
};

struct CallEvent final : OwnedEvent {
    static constexpr trunkline_event_type own_type = TRUNKLINE_CALL;
    static constexpr std::string_view is_not = "is not a call";

    explicit CallEvent(Call from)
        : OwnedEvent(own_type), own(std::move(from)),
          fields{own.caller.c_str(),  own.caller_tenant.c_str(), own.action.c_str(),
                 own.payload.c_str(), own.payload.size(),        own.is_one_way,
                 own.timeout.count()} {
        call = &fields;
    }

    Call own;
    trunkline_incoming_call fields;
};

OwnedEvent* own_event(Event event, const Session& session) {
    if (const auto* message = std::get_if<Message>(&event)) {
        return new MessageEvent(*message, session);
    }
    if (auto* gap = std::get_if<Gap>(&event)) {
        return new GapEvent(std::move(*gap));
    }
    return new CallEvent(std::get<Call>(std::move(event)));
}

template <typename Owned, typename Given>
Owned& as(Given* event) {
    if (required(event, "the event").type != Owned::own_type) {
        refuse_argument("the event", Owned::is_not);
    }
    return static_cast<Owned&>(*event);
}

/// Its numbers would stand for something else on another client.
template <typename Owned>
const Owned& from_client(const trunkline_client* client, const trunkline_event* event) {
    const auto& owned = as<const Owned>(event);
    if (owned.client_serial != required(client, "client").serial) {
        refuse_argument("the event", "came to another client");
    }
    return owned;
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

trunkline_status trunkline_receive(trunkline_client* client, int64_t timeout_ms,
                                   trunkline_event** event) {
    return guard([&] {
        required(event, "event") = nullptr;
        Session& session = required(client, "client").session();
        OwnedEvent* made = nullptr;
        if (std::optional<Event> next = session.await_event(timeout_of(timeout_ms))) {
            made = own_event(std::move(*next), session);
        } else if (const std::uint32_t browser = session.take_browsed()) {
            made = new OwnedEvent(TRUNKLINE_BROWSE_END, SubscriptionId{browser});
        } else {
            return false;
        }
        made->client_serial = client->serial;
        *event = made;
        return true;
    });
}

void trunkline_event_free(trunkline_event* event) {
    delete static_cast<OwnedEvent*>(event);
}

trunkline_status trunkline_properties(trunkline_event* message,
                                      const trunkline_property** properties, size_t* count) {
    return guard([&] {
        auto& owned = as<MessageEvent>(message);
        if (!owned.properties) {
            owned.read_properties();
        }
        required(properties, "properties") = owned.properties->data();
        required(count, "count") = owned.properties->size();
    });
}

trunkline_status trunkline_reply_to(trunkline_event* message, trunkline_destination* reply_to) {
    return guard([&] {
        auto& owned = as<MessageEvent>(message);
        if (!owned.reply_to) {
            const std::optional<Destination> to = owned.kept.get().reply_to();
            owned.reply_to = to ? trunkline_destination{static_cast<trunkline_kind>(to->kind),
                                                        owned.terminated(to->name)}
                                : trunkline_destination{};
        }
        required(reply_to, "reply_to") = *owned.reply_to;
    });
}

trunkline_status trunkline_settle(trunkline_client* client, const trunkline_event* message,
                                  trunkline_outcome outcome) {
    return guard([&] {
        constexpr std::array ways = {&Client::settle, &Client::settle_through, &Client::release,
                                     &Client::reject};
        const Message& kept = from_client<MessageEvent>(client, message).kept.get();
        (client->*ways[number_in(outcome, TRUNKLINE_REJECTED, "outcome")])(kept);
    });
}

trunkline_status trunkline_answer(trunkline_client* client, const trunkline_event* call,
                                  const void* payload, size_t size) {
    return guard([&] {
        const Call& own = from_client<CallEvent>(client, call).own;
        client->answer(own, buffer(payload, size));
    });
}

trunkline_status trunkline_fail(trunkline_client* client, const trunkline_event* call,
                                const char* reason) {
    return guard([&] {
        const Call& own = from_client<CallEvent>(client, call).own;
        client->fail(own, text_or_empty(reason));
    });
}

} // extern "C"
#pragma GCC visibility pop

} // namespace trunkline::client::c
