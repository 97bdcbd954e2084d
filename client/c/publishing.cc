#include "client/c/boundary.hh"

namespace trunkline::client::c {
namespace {

template <typename Integer>
Integer narrowed(const trunkline_property& property) {
    if (!std::in_range<Integer>(property.integer)) {
        refuse_argument(property.name, "does not fit its type");
    }
    return static_cast<Integer>(property.integer);
}

PropertyValue value_of(const trunkline_property& property) {
    switch (number_in(property.type, TRUNKLINE_STRING, "a property's type")) {
    case TRUNKLINE_BOOL:
        return property.integer != 0;
    case TRUNKLINE_INT8:
        return narrowed<std::int8_t>(property);
    case TRUNKLINE_INT16:
        return narrowed<std::int16_t>(property);
    case TRUNKLINE_INT32:
        return narrowed<std::int32_t>(property);
    case TRUNKLINE_INT64:
        return property.integer;
    case TRUNKLINE_FLOAT:
        return static_cast<float>(property.real);
    case TRUNKLINE_DOUBLE:
        return property.real;
    default:
        return property.string_size != 0 ? buffer(property.string, property.string_size)
                                         : text_or_empty(property.string);
    }
}

PublishOptions publish_options_of(const trunkline_publish_options& from) {
    PublishOptions options{.time_to_live = Timeout(from.time_to_live_ms),
                           .text = from.text,
                           .more = from.more,
                           .trace = from.trace,
                           .telemetry = from.telemetry,
                           .kind = kind_of(from.kind),
                           .transient = from.transient,
                           .retain = from.retain};
    if (from.key != nullptr) {
        options.key = from.key;
    }
    if (from.has_priority || from.priority != 0) {
        options.priority = from.priority;
    }
    options.properties.reserve(from.property_count);
    for (std::size_t i = 0; i < from.property_count; ++i) {
        const trunkline_property& property = (&required(from.properties, "properties"))[i];
        const char* name = &required(property.name, "a property's name");
        options.properties.push_back({name, value_of(property)});
    }
    return options;
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

trunkline_status trunkline_publish(trunkline_client* client, const char* topic, const void* body,
                                   size_t size, const trunkline_publish_options* options) {
    return trunkline_try_publish(client, topic, body, size, options, TRUNKLINE_FOREVER);
}

trunkline_status trunkline_try_publish(trunkline_client* client, const char* topic,
                                       const void* body, size_t size,
                                       const trunkline_publish_options* options,
                                       int64_t timeout_ms) {
    return guard([&] {
        const trunkline_publish_options& from = or_defaults(options);
        PublishOptions chosen = publish_options_of(from);
        Destination reply_to;
        if (from.reply_to.name != nullptr) {
            reply_to = {kind_of(from.reply_to.kind), from.reply_to.name};
            chosen.reply_to = &reply_to;
        }
        return required(client, "client")
            .try_publish(&required(topic, "topic"), buffer(body, size), chosen,
                         timeout_of(timeout_ms));
    });
}

trunkline_status trunkline_begin(trunkline_client* client, int64_t timeout_ms) {
    return guard([&] {
        return required(client, "client").session().begin(deadline_in(timeout_of(timeout_ms)));
    });
}

trunkline_status trunkline_rollback(trunkline_client* client) {
    return guard([&] { required(client, "client").rollback(); });
}

} // extern "C"
#pragma GCC visibility pop

} // namespace trunkline::client::c
