#include "services/query/stream_port.hh"

#include "dataplane/match/quoting.hh"
#include "services/query/engine/event_json.hh"
#include "wire/frame.hh"
#include "wire/properties.hh"
#include "wire/topic.hh"

#include <algorithm>

namespace trunkline::ctrl {
namespace {

using edge::query::event_bytes_max;
using trunkline::text_of;
using wire::RecordHeader;
using wire::RecordKind;

constexpr std::string_view stream_property = "stream_name";
constexpr std::string_view depth_property = "trunkline_query_depth";
constexpr std::size_t send_bytes = 64 * kib;
constexpr std::size_t backlog_bytes_max = 256 * kib;

std::string terms_for(const StreamAddress& stream) {
    const std::string selector =
        std::string(stream_property) + " = " + dataplane::selector::string_literal(stream.name);
    return wire::Terms{stream.topic, selector}.encode();
}

unsigned depth_of(const wire::Frame& frame) {
    wire::PropertyReader properties(frame.properties());
    while (const auto property = properties.next()) {
        const auto* const depth = std::get_if<std::int32_t>(&property->value);
        if (depth != nullptr && property->name == depth_property) {
            return std::max(*depth, 0);
        }
    }
    return 0;
}

} // namespace

StreamPort::StreamPort(Loop& loop, Descriptor socket, const StreamAddress& input)
    : socket_(std::move(socket), send_bytes), watch_(loop, socket_.fd()),
      input_(wire::head_bytes_max + event_bytes_max),
      unsent_(wire::encode_record(RecordKind::subscribe, 1, terms_for(input),
                                  static_cast<std::uint8_t>(wire::WhenBehind::drop))) {}

StreamPort::Item StreamPort::read() {
    do {
        if (std::optional<Item> item = take_item()) {
            return std::move(*item);
        }
    } while (fill());
    return socket_.end_reason().empty() ? Item() : Ended{std::string(socket_.end_reason())};
}

bool StreamPort::fill() {
    const std::size_t count = socket_.read(input_.room());
    input_.commit(count);
    return count > 0;
}

std::optional<StreamPort::Item> StreamPort::take_item() {
    const std::size_t skipped = std::min(unwanted_bytes_, input_.unparsed().size());
    unwanted_bytes_ -= skipped;
    input_.consume(skipped);
    while (frames_bytes_ == 0) {
        ByteReader reader(input_.unparsed());
        const auto header = reader.read<RecordHeader>();
        const bool has_frames = header.kind == RecordKind::deliver;
        const Bytes body = reader.take(has_frames ? 0 : header.body_bytes);
        if (!reader.ok()) {
            return std::nullopt;
        }
        input_.consume(sizeof header + body.size());
        if (has_frames) {
            frames_bytes_ = header.body_bytes;
        } else if (header.kind == RecordKind::done) {
            return Subscribed{};
        } else if (header.kind == RecordKind::gap) {
            return ByteReader(body).read<wire::GapNotice>();
        } else if (header.kind == RecordKind::error) {
            return Ended{std::string(text_of(body))};
        }
    }
    return take_frame();
}

std::optional<StreamPort::Item> StreamPort::take_frame() {
    const std::optional<wire::Frame> frame = wire::Frame::parse(input_.unparsed());
    if (frame && frame->body_bytes() > event_bytes_max) {
        frames_bytes_ -= frame->size();
        unwanted_bytes_ = frame->size();
        return Oversized{};
    }
    if (!frame || frame->size() > input_.unparsed().size()) {
        return std::nullopt;
    }
    frames_bytes_ -= frame->size();
    input_.consume(frame->size());
    return Message{text_of(frame->body()), depth_of(*frame)};
}

// The stream's name is the shard key, as in Cresco, which keeps its frames in order.
void StreamPort::publish(const StreamAddress& to, std::string_view body, unsigned depth) {
    std::vector<std::byte> properties;
    wire::append_property(properties, {stream_property, std::string_view(to.name)});
    if (depth > 0) {
        wire::append_property(properties, {depth_property, static_cast<std::int32_t>(depth)});
    }
    const auto [topic, key_hash] = wire::frame_address_of(to.topic);
    const wire::FrameFields fields{.topic = topic,
                                   .key_hash = key_hash.value_or(wire::hash_shard_key(to.name)),
                                   .properties = properties,
                                   .text = true};
    std::vector<std::byte> frame(fields.head_bytes() + body.size());
    store(fields.write_head(frame.data(), body.size()), bytes_of(body));
    unsent_.append(wire::encode_record(RecordKind::publish, 0, text_of(frame)));
}

void StreamPort::flush() {
    unsent_.erase(0, socket_.send(bytes_of(unsent_)));
}

bool StreamPort::is_backed_up() const {
    return unsent_.size() >= backlog_bytes_max;
}

void StreamPort::wait(const std::function<void()>& callback) {
    if (socket_.has_unsent()) {
        watch_.when_writable(callback);
    }
    if (!is_backed_up()) {
        watch_.when_readable(callback);
    }
}

} // namespace trunkline::ctrl
