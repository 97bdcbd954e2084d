#pragma once

#include "base/bytes.hh"

#include <optional>
#include <string>

namespace trunkline::wire {

/// The limit for the text of a query in the call `queryadd`.
inline constexpr std::size_t query_bytes_max = 8 * kib;

/// The body of `call` and of `incoming`. In `call` the node is the callee, and the tenant is empty
/// for the caller's own. In `incoming` they are the caller's.
struct CallFields {
    /// After it come the node id, the tenant, the action and the payload.
    struct Header {
        std::uint32_t timeout_ms;
        std::uint8_t node_bytes;
        std::uint8_t tenant_bytes;
        std::uint8_t action_bytes;
        std::uint8_t extra_bytes; // Before the payload, for later versions.
    };
    static_assert(sizeof(Header) == 8);

    std::uint32_t timeout_ms; // What is left of it. 0 in `call` is `controlplane_ttl`.
    std::string_view node;
    std::string_view tenant;
    std::string_view action;
    std::string_view payload;

    static std::optional<CallFields> parse(Bytes body) {
        ByteReader reader(body);
        const auto header = reader.read<Header>();
        CallFields fields{header.timeout_ms, reader.text(header.node_bytes),
                          reader.text(header.tenant_bytes), reader.text(header.action_bytes)};
        reader.take(header.extra_bytes);
        fields.payload = text_of(reader.rest());
        return reader.ok() ? std::optional(fields) : std::nullopt;
    }

    /// The caller has checked that each name has at most 255 bytes.
    std::string encode() const {
        const Header header{timeout_ms, static_cast<std::uint8_t>(node.size()),
                            static_cast<std::uint8_t>(tenant.size()),
                            static_cast<std::uint8_t>(action.size())};
        return std::string(text_of(object_bytes(header)))
            .append(node)
            .append(tenant)
            .append(action)
            .append(payload);
    }
};

/// The body of `attach`: the name, and optionally a zero byte and the token.
struct Attachment {
    std::string_view name;   // Empty for the certificate's.
    std::uint64_t token = 0; // Unless 0, it takes the name from a connection that gave the same.

    static Attachment parse(Bytes body) {
        ByteReader reader(body);
        Attachment attachment{reader.text(std::min(text_of(body).find('\0'), body.size()))};
        if (reader.rest().size() > sizeof token) {
            reader.take(1);
            attachment.token = reader.read<std::uint64_t>();
        }
        return attachment;
    }

    std::string encode() const {
        return std::string(name).append(1, '\0').append(text_of(object_bytes(token)));
    }
};

} // namespace trunkline::wire
