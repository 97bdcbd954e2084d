#include "services/tunnel/worker/backlog.hh"

namespace trunkline::gateway::tunnel {
namespace {

constexpr std::size_t chunk_bytes = 4 * kib;
constexpr std::size_t held_bytes_min = 32 * kib;

} // namespace

void Backlog::push(Slice slice, dataplane::TenantQuota& quota) {
    Bytes& rest = slice.bytes;
    const bool is_large =
        rest.size() >= std::max<std::size_t>(held_bytes_min, slice.buffer->capacity / 4 * 3);
    while (!is_large && !rest.empty()) {
        if (slices_.empty() || !is_last_ours_ || slices_.back().buffer->room() == 0) {
            BufferRef chunk = quota.charge(quota.pool().allocate(chunk_bytes));
            if (!chunk) {
                break;
            }
            slices_.push_back(Slice::whole(std::move(chunk)));
            is_last_ours_ = true;
        }
        auto& [buffer, bytes] = slices_.back();
        const std::size_t count = std::min(rest.size(), buffer->room());
        store(buffer->extend(count).data(), rest.first(count));
        bytes = {bytes.data(), bytes.size() + count};
        rest = rest.subspan(count);
    }
    if (!rest.empty()) {
        slices_.push_back(std::move(slice));
        is_last_ours_ = false;
    }
}

std::span<const iovec> Backlog::front(std::span<iovec> parts) const {
    std::size_t count = 0;
    for (auto next = slices_.begin(); next != slices_.end() && count < parts.size(); ++next) {
        parts[count++] = {const_cast<std::byte*>(next->bytes.data()), next->bytes.size()};
    }
    return parts.first(count);
}

void Backlog::pop(std::size_t bytes) {
    while (bytes > 0) {
        Bytes& first = slices_.front().bytes;
        const std::size_t count = std::min(bytes, first.size());
        first = first.subspan(count);
        bytes -= count;
        if (first.empty()) {
            slices_.pop_front();
        }
    }
}

} // namespace trunkline::gateway::tunnel
