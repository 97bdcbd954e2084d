// The calls that wait for an answer. Each that blocks is its start, and then its finish.

#include "client/c/boundary.hh"
#include "client/session/subscribing.hh"

namespace trunkline::client::c {
namespace {

template <typename Make>
trunkline_status start(trunkline_client* client, trunkline_request* request, Make make) {
    return guard([&] {
        Session& session = required(client, "client").session();
        required(request, "request") = 0;
        *request = session.start(make(session));
    });
}

trunkline_status complete(trunkline_client* client, trunkline_status started,
                          const trunkline_request& request, trunkline_result** result) {
    if (result != nullptr) {
        *result = nullptr;
    }
    if (started != TRUNKLINE_OK) {
        return started;
    }
    const trunkline_status status = trunkline_finish(client, request, TRUNKLINE_FOREVER, result);
    if (status == TRUNKLINE_INTERRUPTED || status == TRUNKLINE_MUST_RECONNECT) {
        trunkline_abandon(client, request);
    }
    return status;
}

trunkline_status start_flush(trunkline_client* client, wire::FlushLevel level,
                             std::int64_t timeout_ms, trunkline_request* request) {
    return start(client, request, [&](Session& session) {
        return session.flush(level, deadline_in(timeout_of(timeout_ms)));
    });
}

Inbox::Entry entry_for_topic(std::string_view topic, const trunkline_subscribe_options& from) {
    if (from.browse || from.exclusive || from.prefetch != 0 || from.priority != 0) {
        refuse_argument("a topic", "takes no browse, exclusive, prefetch or priority");
    }
    SubscribeOptions options{.when_behind =
                                 from.drop_when_behind ? WhenBehind::drop : WhenBehind::wait,
                             .adverts = from.adverts,
                             .selector = std::string(text_or_empty(from.selector)),
                             .pattern = std::string(text_or_empty(from.pattern)),
                             .retained = from.retained};
    set_timeout(options.timeout, from.timeout_ms);
    return from.durable_name != nullptr ? durable_entry(from.durable_name, topic, options)
                                        : topic_entry(topic, options);
}

Inbox::Entry entry_for(const char* name, const trunkline_subscribe_options& from) {
    const Kind kind = kind_of(from.kind);
    if (kind == Kind::topic) {
        return entry_for_topic(&required(name, "name"), from);
    }
    if (from.durable_name != nullptr || from.pattern != nullptr || from.drop_when_behind ||
        from.adverts || from.retained) {
        refuse_argument("only a topic",
                        "takes a durable name, a pattern, drop, adverts or retained");
    }
    QueueOptions options{.selector = std::string(text_or_empty(from.selector)),
                         .exclusive = from.exclusive,
                         .priority = from.priority};
    set_timeout(options.timeout, from.timeout_ms);
    options.prefetch = from.prefetch != 0 ? from.prefetch : options.prefetch;
    if (kind == Kind::queue) {
        return (from.browse ? browser_entry : queue_entry)(&required(name, "name"), options);
    }
    if (name != nullptr || from.browse) {
        refuse_argument("a temporary destination", "takes no name, and cannot be browsed");
    }
    return temporary_entry(kind, options);
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

trunkline_status trunkline_start_flush(trunkline_client* client, int64_t timeout_ms,
                                       trunkline_request* request) {
    return start_flush(client, wire::FlushLevel::delivered, timeout_ms, request);
}

trunkline_status trunkline_start_flush_stored(trunkline_client* client, int64_t timeout_ms,
                                              trunkline_request* request) {
    return start_flush(client, wire::FlushLevel::stored, timeout_ms, request);
}

trunkline_status trunkline_start_commit(trunkline_client* client, int64_t timeout_ms,
                                        trunkline_request* request) {
    return start(client, request, [&](Session& session) {
        return session.commit(deadline_in(timeout_of(timeout_ms)));
    });
}

trunkline_status trunkline_start_subscribe(trunkline_client* client, const char* name,
                                           const trunkline_subscribe_options* options,
                                           trunkline_request* request) {
    return guard([&] {
        Session& session = required(client, "client").session();
        required(request, "request") = 0;
        Inbox::Entry entry = entry_for(name, or_defaults(options));
        Destination destination = destination_of(entry);
        auto [id, exchange] = session.subscribe(std::move(entry));
        *request = session.start(std::move(exchange));
        client->subscribing[*request] = {SubscriptionId{id}, {}, std::move(destination)};
    });
}

trunkline_status trunkline_start_remove_durable(trunkline_client* client, const char* name,
                                                trunkline_request* request) {
    return start(client, request,
                 [&](Session& session) { return session.remove_durable(&required(name, "name")); });
}

trunkline_status trunkline_start_call(trunkline_client* client, const char* node,
                                      const char* action, const void* payload, size_t size,
                                      const trunkline_call_options* options,
                                      trunkline_request* request) {
    return start(client, request, [&](Session& session) {
        const trunkline_call_options& from = or_defaults(options);
        CallOptions chosen{.tenant = std::string(text_or_empty(from.tenant))};
        set_timeout(chosen.timeout, from.timeout_ms);
        return session.call(from.one_way ? wire::one_way : 0,
                            {.node = &required(node, "node"),
                             .action = &required(action, "action"),
                             .payload = buffer(payload, size)},
                            chosen);
    });
}

trunkline_status trunkline_start_attach(trunkline_client* client, const char* name,
                                        int64_t timeout_ms, trunkline_request* request) {
    return start(client, request, [&](Session& session) {
        return session.attach(text_or_empty(name), deadline_in(timeout_of(timeout_ms)));
    });
}

trunkline_status trunkline_finish(trunkline_client* client, trunkline_request request,
                                  int64_t timeout_ms, trunkline_result** result) {
    if (result != nullptr) {
        *result = nullptr;
    }
    const trunkline_status status = guard([&] {
        std::optional<std::string> answer =
            required(client, "client")
                .session()
                .finish(request, deadline_in(timeout_of(timeout_ms)));
        if (answer) {
            const auto found = client->subscribing.find(request);
            give_result(result, std::move(*answer),
                        found != client->subscribing.end() ? found->second : Subscription{});
        }
        return answer.has_value();
    });
    if (client != nullptr && !client->state().is_open(request)) {
        client->subscribing.erase(request);
    }
    return status;
}

trunkline_status trunkline_abandon(trunkline_client* client, trunkline_request request) {
    return guard([&] {
        required(client, "client").session().abandon(request);
        client->subscribing.erase(request);
    });
}

trunkline_status trunkline_flush(trunkline_client* client, int64_t timeout_ms) {
    trunkline_request request = 0;
    return complete(client, trunkline_start_flush(client, timeout_ms, &request), request, nullptr);
}

trunkline_status trunkline_flush_stored(trunkline_client* client, int64_t timeout_ms) {
    trunkline_request request = 0;
    return complete(client, trunkline_start_flush_stored(client, timeout_ms, &request), request,
                    nullptr);
}

trunkline_status trunkline_commit(trunkline_client* client, int64_t timeout_ms) {
    trunkline_request request = 0;
    return complete(client, trunkline_start_commit(client, timeout_ms, &request), request, nullptr);
}

trunkline_status trunkline_subscribe(trunkline_client* client, const char* name,
                                     const trunkline_subscribe_options* options,
                                     trunkline_result** result) {
    trunkline_request request = 0;
    return complete(client, trunkline_start_subscribe(client, name, options, &request), request,
                    result);
}

trunkline_status trunkline_unsubscribe(trunkline_client* client, uint32_t subscription) {
    return guard([&] { required(client, "client").unsubscribe(SubscriptionId{subscription}); });
}

trunkline_status trunkline_remove_durable(trunkline_client* client, const char* name) {
    trunkline_request request = 0;
    return complete(client, trunkline_start_remove_durable(client, name, &request), request,
                    nullptr);
}

trunkline_status trunkline_call(trunkline_client* client, const char* node, const char* action,
                                const void* payload, size_t size,
                                const trunkline_call_options* options, trunkline_result** result) {
    trunkline_request request = 0;
    return complete(client,
                    trunkline_start_call(client, node, action, payload, size, options, &request),
                    request, result);
}

trunkline_status trunkline_attach(trunkline_client* client, const char* name, int64_t timeout_ms,
                                  trunkline_result** result) {
    trunkline_request request = 0;
    return complete(client, trunkline_start_attach(client, name, timeout_ms, &request), request,
                    result);
}

} // extern "C"
#pragma GCC visibility pop

} // namespace trunkline::client::c
