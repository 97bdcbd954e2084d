#include "dataplane/queue/frame_copy.hh"

namespace trunkline::dataplane {

FrameCopy::FrameCopy(const selector::Subject& of)
    : source(of),
      fields{.topic = of.frame.topic(),
             .key_hash = of.frame.key_hash(),
             .properties = of.frame.properties(),
             .expires_at_ms = of.frame.expires_at_ms(),
             .priority = of.frame.priority(),
             .text = of.frame.is_text(),
             .spread = static_cast<std::uint8_t>(of.frame.route_hash() ^ of.frame.key_hash()),
             .repeatable = of.frame.is_repeatable(),
             .retained = of.frame.is_retained()},
      is_replayed(of.frame.is_replayed()) {}

std::size_t FrameCopy::head_bytes() const {
    std::size_t size = fields.head_bytes() + deal.size();
    for (const wire::Property& property : added) {
        size += wire::encoded_size(property);
    }
    return size;
}

void FrameCopy::write(MutableBytes first, Buffer* rest) const {
    assert(head_bytes() <= wire::head_bytes_max);
    wire::FrameFields start = fields;
    start.properties = {};
    std::byte* const properties = start.write_head(first.data(), source.frame.body_bytes());
    std::byte* next = properties;
    for (const wire::Property& property : added) {
        next = wire::write_property(next, property);
    }
    next = store(next, fields.properties);
    auto header = load<wire::FrameHeader>(first.data());
    header.properties_bytes = static_cast<std::uint16_t>(next - properties);
    header.head_bytes = static_cast<std::uint16_t>(store(next, deal) - first.data());
    header.flags |= (deal.empty() ? 0U : wire::FrameHeader::dealt) |
                    (is_replayed ? wire::FrameHeader::replayed : 0U);
    store(first.data(), header);

    MutableBytes room = first.subspan(header.head_bytes);
    source.for_each_body_part([&](Bytes part) {
        while (!part.empty()) {
            if (room.empty()) {
                room = {rest->data, rest->size};
                rest = rest->next.get();
            }
            room = room.subspan(move_bytes(part, room));
        }
        return true;
    });
}

std::pmr::list<Batch>& BatchWriter::batches() {
    if (open_) {
        last_size_ = open_->size;
        batches_.push_back(*Batch::of(std::exchange(open_, nullptr)));
    }
    return batches_;
}

MutableBytes BatchWriter::extend(std::size_t size, TenantQuota& quota, bool is_urgent) {
    if (!open_ || open_->room() < size || open_->size + size > wire::payload_bytes_max) {
        const std::size_t growth = open_ ? 4 : 1;
        batches();
        const std::size_t capacity = std::clamp(growth * last_size_, size, wire::payload_bytes_max);
        if (is_urgent || quota.admits(capacity, wire::Tier::queue)) {
            open_ = quota.charge(quota.pool().allocate(capacity));
        }
    }
    return open_ ? open_->extend(size) : MutableBytes();
}

bool BatchWriter::add(const FrameCopy& frame, TenantQuota& quota, bool is_urgent) {
    const std::size_t size = frame.size();
    if (size <= wire::payload_bytes_max) {
        const MutableBytes room = extend(size, quota, is_urgent);
        if (!room.empty()) {
            frame.write(room);
        }
        return !room.empty();
    }
    BufferRef chain = is_urgent || quota.admits(size, wire::Tier::queue)
                          ? quota.charge(quota.pool().allocate_chain(size, wire::payload_bytes_max))
                          : nullptr;
    if (!chain) {
        return false;
    }
    frame.write({chain->data, chain->size}, chain->next.get());
    batches().push_back(*Batch::of(std::move(chain)));
    return true;
}

} // namespace trunkline::dataplane
