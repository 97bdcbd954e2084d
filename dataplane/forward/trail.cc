#include "dataplane/forward/trail.hh"

#include "wire/properties.hh"

namespace trunkline::dataplane {

BufferRef with_trail(BufferRef payload, const wire::BundleView& view, Context& context) {
    FixedString<8 * kib> names;
    const auto add = [&](wire::RunId run) {
        const Destination* known = context.table->find(run);
        names.append(known != nullptr ? known->name.view() : "?");
        names.append(",");
    };
    add(view.header().source);
    for (ByteReader trail(view.trail()); !trail.rest().empty();) {
        add(trail.read<wire::RunId>());
    }
    names.append(context.table->self.view());

    const wire::Property property{wire::trail_property, names.view()};
    const std::size_t added = wire::encoded_size(property);
    const auto frame = wire::Frame::parse(payload->bytes());
    if (!frame || frame->head_bytes() + added > wire::head_bytes_max) {
        return payload;
    }
    TenantQuota& quota = context.accounts[view.header().tenant].received;
    BufferRef copy = quota.charge(quota.pool().allocate(payload->size + added));
    if (copy) {
        auto header = load<wire::FrameHeader>(payload->data);
        header.head_bytes += static_cast<std::uint16_t>(added);
        header.properties_bytes += static_cast<std::uint16_t>(added);
        // It goes first, where a reader finds it before any of that name from the publisher.
        const std::size_t split = frame->properties().data() - payload->data;
        std::byte* next =
            store(copy->extend(payload->size + added).data(), payload->bytes().first(split));
        store(wire::write_property(next, property), payload->bytes().subspan(split));
        store(copy->data, header);
    }
    return copy;
}

} // namespace trunkline::dataplane
