#include "protocols/native/worker/frame_validator.hh"

#include "gateway/session/reasons.hh"
#include "wire/properties.hh"

namespace trunkline::gateway::native {

FrameValidator::Verdict FrameValidator::check(const wire::Frame& frame, std::size_t record_bytes) {
    if (frame.size() != record_bytes) {
        return {"malformed frame: its size differs from its record's"};
    }
    if (!frame.properties().empty() && !wire::are_valid_properties(frame.properties())) {
        return {"malformed frame properties"};
    }
    if (frame.is_dealt() || frame.is_replayed()) {
        return {"malformed frame: it has a flag that only a gateway sets"};
    }
    if (frame.head_bytes() > wire::queued_head_bytes_max &&
        (frame.is_retained() || wire::is_queue(wire::kind_of(frame.topic())))) {
        return {queued_head_reason};
    }
    return wire::is_same_topic(frame.topic(), given_.view()) ? Verdict{}
                                                             : check_topic(frame.topic());
}

FrameValidator::Verdict FrameValidator::check_topic(std::string_view name) {
    const dataplane::Access::Named address = access_.target(name);
    if (!address.error.empty()) {
        return {address.error, address.is_forbidden};
    }
    if (wire::shard_in_topic(name)) {
        return {"a frame for global.event.k has the topic global.event and the key hash k"};
    }
    given_ = dataplane::TopicName(name);
    topic_ = dataplane::TopicName(address.name.view());
    tier_ = wire::tier_for(name);
    is_for_temporary_ = wire::is_temporary(wire::kind_of(name));
    tenant_ = address.tenant;
    cut_bytes_ = name.size() - topic_.view().size();
    shard_ = address.key_hash;
    return {.is_new_topic = true};
}

std::size_t FrameValidator::copy_renamed(Bytes frame, std::byte* to) const {
    auto header = load<wire::FrameHeader>(frame.data());
    const std::size_t topic_at = header.topic_offset();
    std::byte* next = store(store(to, frame.first(topic_at)), bytes_of(topic_.view()));
    next = store(next, frame.subspan(topic_at + header.topic_bytes));
    header.key_hash = shard_.value_or(header.key_hash);
    header.spread = shard_ ? 0 : header.spread;
    header.topic_bytes -= cut_bytes_;
    header.head_bytes -= cut_bytes_;
    store(to, header);
    return next - to;
}

} // namespace trunkline::gateway::native
