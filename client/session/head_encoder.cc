#include "client/session/head_encoder.hh"

#include "base/hash.hh"
#include "base/os/random.hh"
#include "base/time.hh"
#include "wire/client_protocol.hh"
#include "wire/deal.hh"
#include "wire/properties.hh"
#include "wire/wildcard.hh"

#include <algorithm>
#include <atomic>
#include <unistd.h>

namespace trunkline::client {
namespace {

/// The publishers of one program take the shards in turn, from a random one.
std::uint8_t next_spread() {
    static std::atomic<std::uint8_t> count;
    static const std::uint64_t first = random_u64();
    return static_cast<std::uint8_t>(first + mix(0, ::getpid()) + count++);
}

constexpr const char* head_limit = "a frame's topic and properties can take at most 32 KiB";

void require(bool holds, const char* rule) {
    if (!holds) {
        throw std::invalid_argument(rule);
    }
}

} // namespace

std::optional<std::uint32_t> check_name(std::string_view topic, std::uint16_t shards,
                                        std::string_view error) {
    if (!error.empty()) {
        throw std::invalid_argument(std::string(error));
    }
    const std::optional<std::uint32_t> shard = wire::shard_in_topic(topic);
    if (shard && *shard >= shards) {
        throw std::invalid_argument(std::string(topic) +
                                    " does not exist: the gateway's shards are 0 to " +
                                    std::to_string(shards - 1));
    }
    return shard;
}

// The options come ahead of properties of the same names, which a forwarded frame may bring.
void HeadEncoder::encode_properties(const PublishOptions& options) {
    const bool has_mode = options.kind == Kind::queue;
    if (has_mode && !options.transient) {
        wire::append_property(properties_, {wire::delivery_mode_property, wire::persistent_mode});
    }
    if (const Destination* const to = options.reply_to) {
        const wire::Destination named{static_cast<wire::Kind>(to->kind), to->name};
        const std::string path = std::string(named.prefix_in(wire::path_spelling)).append(to->name);
        wire::append_property(properties_, {wire::reply_to_property, std::string_view(path)});
    }
    for (auto next = options.properties.begin(); next != options.properties.end(); ++next) {
        if (std::ranges::find(options.properties.begin(), next, next->name, &Property::name) !=
            next) {
            throw std::invalid_argument(std::string(next->name) + " is given twice as a property");
        }
        if (!(has_mode && next->name == wire::delivery_mode_property) &&
            !(options.reply_to != nullptr && next->name == wire::reply_to_property)) {
            wire::append_property(properties_, {next->name, next->value});
        }
        require(properties_.size() <= wire::head_bytes_max, head_limit);
    }
}

Bytes HeadEncoder::encode(std::string_view topic, std::size_t body_bytes,
                          const PublishOptions& options, std::uint16_t shards) {
    if (shards != shards_ || options.kind != kind_ || !wire::is_same_topic(topic, topic_)) {
        const wire::Name name = wire::name_of(static_cast<wire::Kind>(options.kind), topic);
        shard_ = check_name(name.view(), shards, wire::name_error(name.view()));
        name_ = name.view();
        kind_ = options.kind;
        shards_ = shards;
        topic_ = topic;
    }
    const std::optional<std::uint32_t> shard = shard_;
    require(!shard || !options.key, "a topic that names a shard cannot have a key as well");
    require(body_bytes <= body_bytes_max, "a frame's body can have at most 64 MiB");
    require(options.priority >= 0 && options.priority <= wire::priority_max,
            "a priority must be 0 to 9");
    const auto life_ms = options.time_to_live.count();
    require(life_ms >= 0, "a time to live cannot be negative");

    const bool is_queued = wire::is_queue(static_cast<wire::Kind>(options.kind));
    require(!is_queued || !(options.key || options.trace || options.telemetry || options.retain),
            "a frame for a queue cannot have a key, or be traced, telemetry or retained");
    properties_.clear();
    if (!options.properties.empty() || options.reply_to != nullptr || is_queued) {
        encode_properties(options);
    }

    const bool is_keyless = !shard && !options.key;
    if (is_keyless && !spread_) {
        spread_ = next_spread();
    }
    const wire::FrameFields fields{
        .topic = shard ? wire::global_topic : name_,
        .key_hash = options.key ? wire::hash_shard_key(*options.key)
                                : static_cast<std::int32_t>(shard.value_or(0)),
        .properties = properties_,
        .expires_at_ms = life_ms > 0 ? wall_clock_ms() + static_cast<std::uint64_t>(life_ms) : 0,
        .priority = static_cast<std::uint8_t>(options.priority),
        .text = options.text,
        .traced = options.trace,
        .telemetry = options.telemetry,
        .spread = is_keyless ? *spread_ : std::uint8_t{0},
        .retained = options.retain,
    };
    require(fields.head_bytes() <= wire::head_bytes_max, head_limit);
    require(fields.head_bytes() <= wire::queued_head_bytes_max || !(is_queued || options.retain),
            "the name and properties of a queued or retained frame can take at most 31 KiB");

    const wire::RecordHeader header{
        .body_bytes = static_cast<std::uint32_t>(fields.head_bytes() + body_bytes),
        .kind = wire::RecordKind::publish};
    head_.resize(sizeof header + fields.head_bytes());
    fields.write_head(store(head_.data(), header), body_bytes);
    return head_;
}

} // namespace trunkline::client
