#include "protocols/openwire/worker/session.hh"

#include "protocols/messaging/worker/jms.hh"
#include "protocols/openwire/worker/primitives.hh"

namespace trunkline::gateway::openwire {
namespace {

using std::chrono::milliseconds;
using EventKind = Parser::Event::Kind;

constexpr std::string_view magic = "ActiveMQ";
constexpr std::string_view inactivity_option = "MaxInactivityDuration";
constexpr milliseconds inactivity_longest = std::chrono::hours(24);
constexpr std::size_t direct_content_bytes_min = 16 * kib;

/// A piece takes as long to inflate as this many bytes take to read.
constexpr std::size_t inflating_cost_bytes = 64 * kib;

/// What the Java client adds to a message's content and properties when it counts its size.
constexpr std::size_t counted_overhead_bytes = 1024;

} // namespace

Session::Session(Setup setup, std::size_t message_bytes_max)
    : MessageSession(std::move(setup), part_bytes_max + sizeof(std::uint32_t)),
      parser_(message_bytes_max) {}

Step Session::take_input() {
    switch (stage_) {
    case Stage::unpacking:
        return begin_inflating();
    case Stage::inflating:
        return inflate();
    case Stage::finishing:
        return finish();
    case Stage::parsing:
        break;
    }
    if (!event_) {
        if (input().unparsed().empty() && parser_.content_bytes_due() >= direct_content_bytes_min) {
            return fill_frame(parser_.content_bytes_due());
        }
        event_ = parser_.next(input().unparsed());
        input().consume(event_->used);
    }
    const Step step = take_event(*event_);
    if (step != Step::must_wait) {
        event_.reset();
    }
    return step;
}

Step Session::take_event(Parser::Event& event) {
    switch (event.kind) {
    case EventKind::needs_input:
        return fill_input();
    case EventKind::command:
        return take_command(Reader(event.bytes));
    case EventKind::head: {
        const Step step = is_agreed_ ? on_message_head(parser_.command(), parser_.head())
                                     : evict(Eviction::malformed, "that is not OpenWire");
        if (step == Step::taken) {
            begin_frame(builder(), parser_.head());
            on_frame_begun(parser_.head());
        }
        return step;
    }
    case EventKind::content:
        return builder().write(event.bytes) ? Step::taken : Step::must_wait;
    case EventKind::tail:
        take_tail(parser_.tail());
        return Step::taken;
    default:
        return evict(event.kind == EventKind::malformed ? Eviction::malformed
                                                        : Eviction::over_limit,
                     event.fault);
    }
}

Step Session::take_command(Reader fields) {
    const Command& command = parser_.command();
    if (!is_agreed_) {
        return agree(fields);
    }
    if (command.type != Type::keep_alive_info) {
        return handle_command(command, fields);
    }
    if (command.wants_response) {
        write_heart_beat();
    }
    return Step::taken;
}

// An option that is left out is off, and one is on only if both ends ask for it.
void Session::write_format(milliseconds inactivity_max) {
    Writer format(outbox(), Type::wire_format_info);
    format.encoded(magic).number(newest_version);
    PrimitiveWriter(format)
        .add({"TcpNoDelayEnabled", true})
        .add({inactivity_option, std::int64_t{inactivity_max.count()}})
        .add({"MaxInactivityDurationInitalDelay", std::int64_t{10000}})
        .add({"ProviderName", std::string_view("Trunkline")})
        .add({"ProviderVersion", std::string_view(TRUNKLINE_VERSION)})
        .end();
    format.end();
    offered_inactivity_ = inactivity_max;
}

Step Session::agree(Reader fields) {
    if (parser_.command().type != Type::wire_format_info || fields.text(magic.size()) != magic) {
        return evict(Eviction::malformed, "that is not OpenWire");
    }
    if (fields.number<std::int32_t>() < oldest_version) {
        return evict(Eviction::malformed,
                     "OpenWire before version 10 (ActiveMQ 5.9) is not offered");
    }
    milliseconds inactivity_max{};
    for (PrimitiveReader options(fields.byte_sequence()); const auto option = options.next();) {
        const auto* ms = std::get_if<std::int64_t>(&option->value);
        if (option->name == inactivity_option && ms != nullptr) {
            inactivity_max = std::clamp(milliseconds(*ms), milliseconds(0), inactivity_longest);
        }
    }
    // Each end goes by the shorter of the two. A client is given its own back.
    if (!offered_inactivity_) {
        write_format(inactivity_max);
    }
    inactivity_max = std::min(inactivity_max, *offered_inactivity_);
    heartbeat().start(inactivity_max / 2, inactivity_max, context().now);
    is_agreed_ = true;
    on_agreed();
    return Step::taken;
}

void Session::write_heart_beat() {
    write(Type::keep_alive_info).end();
}

// Not a ConnectionError: the failover transport would pass that on to the application.
void Session::write_goodbye(std::string_view /*reason*/) {
    if (is_agreed_) {
        write(Type::shutdown_info).end();
    }
}

void Session::take_tail(const MessageTail& tail) {
    const MessageHead& head = parser_.head();
    counted_bytes_ = counted_overhead_bytes +
                     (tail.is_readable ? tail.properties.size() : head.tail_bytes) +
                     head.content_bytes + (head.is_plain_text ? sizeof(std::uint32_t) : 0);
    PrimitiveReader properties(tail.properties);
    while (auto property = properties.next()) {
        property->name = to_utf8(property->name);
        if (auto* text = std::get_if<std::string_view>(&property->value)) {
            *text = to_utf8(*text);
            if (property->name == jms::key_property) {
                builder().set_key(*text);
            }
        }
        on_property(*property);
    }
    on_properties_end();
    if (!tail.is_readable) {
        builder().refuse({"a message's properties are malformed, or over 32 KiB"});
    } else if (!properties.ok()) {
        builder().refuse({"properties that are maps, lists, characters or bytes are not offered"});
    }
    // It is held while its inflated form is made, and that needs room beside it.
    if (tail.is_compressed && head.content_bytes > context().settings.tenant_memory_bytes / 2) {
        builder().refuse({"a compressed body can have half of tenant_memory_bytes at most"});
    }
    if (tail.is_compressed && !builder().body().empty()) {
        stage_ = Stage::unpacking;
        return;
    }
    if (head.type == Type::text_message && head.content_bytes > 0 && !head.is_plain_text) {
        builder().refuse({"a text's size is not that of its message"});
    }
    begin_finishing();
}

// A compressed text has its size inside. Compressed bytes have theirs in front, and it counts,
// since the Java client compresses the unused end of its buffer too.
Step Session::begin_inflating() {
    auto taken = builder().take_body();
    if (!taken) {
        return Step::must_wait;
    }
    const Type type = parser_.head().type;
    compressed_ = std::move(taken->first);
    Body& body = taken->second;
    std::optional<std::size_t> size;
    if (type == Type::bytes_message) {
        Reader front(body.part());
        size = front.number<std::uint32_t>();
        body.advance(body.part().size() - front.rest().size());
    }
    inflater_.begin(body, type == Type::text_message ? sizeof(std::uint32_t) : 0, size);
    builder().expect(size);
    stage_ = Stage::inflating;
    return Step::taken;
}

Step Session::inflate() {
    if (!builder().write(inflated_)) {
        return Step::must_wait;
    }
    if (inflater_.is_done() || !builder().fault().empty()) {
        if (inflater_.is_damaged()) {
            builder().refuse({"a compressed body is damaged"});
        }
        compressed_ = nullptr;
        begin_finishing();
        return Step::taken;
    }
    inflated_ = inflater_.next();
    spend(inflating_cost_bytes);
    return Step::taken;
}

void Session::begin_finishing() {
    normaliser_ = Normaliser(builder().fields().text ? builder().body() : Body());
    stage_ = Stage::finishing;
}

Step Session::finish() {
    if (!normaliser_.is_done()) {
        spend(normaliser_.advance());
        if (normaliser_.is_done()) {
            builder().cut_body(normaliser_.written_bytes());
        }
        return Step::taken;
    }
    if (!builder().finish()) {
        return Step::must_wait;
    }
    stage_ = Stage::parsing;
    on_message_end(parser_.command(), counted_bytes_);
    return Step::taken;
}

} // namespace trunkline::gateway::openwire
