#include "ctrl/rpc/channel.hh"

#include <algorithm>

namespace trunkline::ctrl {
namespace {

using namespace std::chrono_literals;

/// Advertisements share the connection, and must not wait behind much.
constexpr std::size_t held_bytes_max = mib;
constexpr Duration probe_after_min = 1s;
constexpr unsigned doublings_max = 3;
constexpr Duration expiry_spacing = 100ms;

std::size_t payload_bytes_of(const proto::Packet& packet) {
    return packet.call().payload().size() + packet.answer().payload().size();
}

} // namespace

// Numbers start from the clock, so that a channel made anew is not taken for duplicates.
Channel::Channel(unsigned window, Time now)
    : window_(window), oldest_(now.time_since_epoch() / 1ns + 1), last_probe_(oldest_) {}

void Channel::push(const std::string& tenant, Item item) {
    waiting_[tenant].push_back(std::move(item));
}

bool Channel::on_packet(const proto::Packet& packet, Time now) {
    for (; !held_.empty() && oldest_ < packet.expected(); ++oldest_) {
        held_bytes_ -= payload_bytes_of(held_.front().packet);
        held_.pop_front();
        sent_ -= std::min<std::size_t>(sent_, 1);
        last_progress_ = now;
        timeouts_ = 0;
    }
    // A path keeps order, so what left before the probe and has not arrived is lost.
    if (probe_follows_ && packet.probed() == last_probe_) {
        sent_ = oldest_ < *probe_follows_ ? 0 : sent_;
        probe_follows_.reset();
    }
    probed_ = packet.probe() != 0 ? packet.probe() : probed_;
    is_ack_due_ |= packet.sequence() != 0 || packet.probe() != 0;
    expected_ = std::max(expected_, packet.oldest());
    const bool is_next = packet.sequence() != 0 && packet.sequence() == expected_;
    expected_ += is_next ? 1 : 0;
    return is_next;
}

void Channel::expire(Time now) {
    for (auto& [tenant, items] : waiting_) {
        expired_ += std::erase_if(items, [now](const Item& item) { return item.deadline <= now; });
    }
    std::erase_if(waiting_, [](const auto& entry) { return entry.second.empty(); });
    for (Item& item : held_) {
        if (item.deadline <= now && item.claim) {
            held_bytes_ -= payload_bytes_of(item.packet);
            item = {};
            ++expired_;
        }
    }
}

void Channel::admit(Time now) {
    while (!waiting_.empty() && held_.size() < window_ && held_bytes_ < held_bytes_max) {
        auto turn = waiting_.upper_bound(last_tenant_);
        turn = turn == waiting_.end() ? waiting_.begin() : turn;
        last_tenant_ = turn->first;
        last_progress_ = held_.empty() ? now : last_progress_;
        held_bytes_ += payload_bytes_of(held_.emplace_back(std::move(turn->second.front())).packet);
        turn->second.pop_front();
        if (turn->second.empty()) {
            waiting_.erase(turn);
        }
    }
}

proto::Packet Channel::stamp(const Item& item, std::uint64_t sequence, Time now) const {
    proto::Packet packet = item.deadline > now ? item.packet : proto::Packet();
    packet.set_sequence(sequence);
    packet.set_oldest(oldest_);
    packet.set_expected(expected_);
    packet.set_probed(probed_);
    if (packet.has_call()) {
        packet.mutable_call()->set_timeout_ms(
            std::chrono::ceil<std::chrono::milliseconds>(item.deadline - now).count());
    }
    return packet;
}

// One that is still unanswered is repeated, so that any of the answers will do.
proto::Packet Channel::probe(Time now) {
    if (!probe_follows_) {
        probe_follows_ = oldest_ + sent_;
        ++last_probe_;
    }
    timeouts_ = std::min(timeouts_ + 1, doublings_max);
    last_progress_ = now;
    proto::Packet packet = stamp({}, 0, now);
    packet.set_probe(last_probe_);
    return packet;
}

std::vector<proto::Packet> Channel::poll(const std::vector<std::uint64_t>& path,
                                         Duration round_trip, Time now) {
    if (now >= next_expiry_) {
        next_expiry_ = now + expiry_spacing;
        expire(now);
    }
    if (path != path_) {
        path_ = path;
        sent_ = timeouts_ = 0;
        probe_follows_.reset();
        last_progress_ = now;
    }
    std::vector<proto::Packet> packets;
    if (path.empty()) {
        return packets;
    }
    if (sent_ > 0 &&
        now - last_progress_ > (probe_after_min + 2 * round_trip) * (1U << timeouts_)) {
        packets.push_back(probe(now));
    }
    for (admit(now); sent_ < held_.size(); ++sent_) {
        packets.push_back(stamp(held_[sent_], oldest_ + sent_, now));
    }
    if (std::exchange(is_ack_due_, false) && packets.empty()) {
        packets.push_back(stamp({}, 0, now));
    }
    return packets;
}

std::size_t Channel::clear() {
    std::size_t count =
        std::ranges::count_if(held_, [](const Item& item) { return item.claim != nullptr; });
    for (const auto& [tenant, items] : std::exchange(waiting_, {})) {
        count += items.size();
    }
    oldest_ += held_.size();
    held_.clear();
    held_bytes_ = sent_ = 0;
    return count;
}

} // namespace trunkline::ctrl
