#include "ctrl/query/stream_port.hh"

#include "dataplane/selector/quoting.hh"
#include "edge/query/event_json.hh"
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
    return std::string(1, static_cast<char>(stream.topic.size()))
        .append(stream.topic)
        .append(text_of(object_bytes(static_cast<std::uint16_t>(selector.size()))))
        .append(selector)
        .append(text_of(object_bytes(std::uint16_t{0}))); // No body pattern.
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

StreamPort::StreamPort(Loop& loop, wire::Descriptor socket, const StreamAddress& input)
    : socket_(std::move(socket), send_bytes), watch_(loop, socket_.fd()),
      input_(wire::head_bytes_max + event_bytes_max) {
    const std::string terms = terms_for(input);
    begin_record({static_cast<std::uint32_t>(terms.size()), 1, RecordKind::subscribe,
                  static_cast<std::uint8_t>(wire::WhenBehind::drop)});
    unsent_.append(terms);
}

void StreamPort::begin_record(const RecordHeader& header) {
    unsent_.append(text_of(object_bytes(header)));
}

StreamPort::Item StreamPort::read() {
    do {
        if (std::optional<Item> item = take_item()) {
            return std::move(*item);
        }
    } while (fill());
    return socket_.end_reason().empty() ? Item() : Ended{std::string(socket_.end_reason())};
}

bool StreamPort::fill() {
    const std::size_t kept = unparsed_.size();
    if (kept > 0) {
        std::memmove(input_.data(), unparsed_.data(), kept);
    }
    const std::size_t count = socket_.read(MutableBytes(input_).subspan(kept));
    unparsed_ = Bytes(input_).first(kept + count);
    return count > 0;
}

std::optional<StreamPort::Item> StreamPort::take_item() {
    const std::size_t skipped = std::min(unwanted_bytes_, unparsed_.size());
    unwanted_bytes_ -= skipped;
    unparsed_ = unparsed_.subspan(skipped);
    while (frames_bytes_ == 0) {
        ByteReader reader(unparsed_);
        const auto header = reader.read<RecordHeader>();
        const bool has_frames = header.kind == RecordKind::deliver;
        const Bytes body = reader.take(has_frames ? 0 : header.body_bytes);
        if (!reader.ok()) {
            return std::nullopt;
        }
        unparsed_ = reader.rest();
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
    const std::optional<wire::Frame> frame = wire::Frame::parse(unparsed_);
    if (frame && frame->body_bytes() > event_bytes_max) {
        frames_bytes_ -= frame->size();
        unwanted_bytes_ = frame->size();
        return Oversized{};
    }
    if (!frame || frame->size() > unparsed_.size()) {
        return std::nullopt;
    }
    frames_bytes_ -= frame->size();
    unparsed_ = unparsed_.subspan(frame->size());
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
    std::vector<std::byte> head(fields.head_bytes());
    fields.write_head(head.data(), body.size());
    begin_record({static_cast<std::uint32_t>(head.size() + body.size()), 0, RecordKind::publish});
    unsent_.append(text_of(head)).append(body);
}

void StreamPort::flush() {
    Bytes rest = bytes_of(unsent_);
    for (socket_.flush(); !rest.empty() && !socket_.has_unsent(); socket_.flush()) {
        const std::size_t count = std::min(rest.size(), socket_.writable());
        socket_.write(rest.first(count));
        rest = rest.subspan(count);
    }
    unsent_.erase(0, unsent_.size() - rest.size());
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
