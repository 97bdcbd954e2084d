#include "dataplane/forward/losses.hh"

#include <algorithm>
#include <utility>

namespace trunkline::dataplane {

void Losses::blame(std::uint64_t whom, std::uint64_t count, wire::GapCause cause) {
    constexpr std::size_t kept_for_everyone = wire::gap_causes;
    const auto key_of = [](const wire::Loss& loss) { return std::pair(loss.whom, loss.cause); };
    const wire::Loss loss{whom, count, static_cast<std::uint8_t>(cause)};
    const auto place = std::ranges::lower_bound(entries_, key_of(loss), {}, key_of);
    if (place != entries_.end() && key_of(*place) == key_of(loss)) {
        place->frames += count;
    } else if (entries_.size() + kept_for_everyone < wire::losses_max ||
               whom == wire::Loss::everyone) {
        entries_.insert(place, loss);
    } else {
        blame(wire::Loss::everyone, count, cause);
    }
}

void Losses::add(const Losses& more) {
    for (const wire::Loss& loss : more.entries_) {
        blame(loss.whom, loss.frames, wire::GapCause{loss.cause});
    }
    frames += more.frames;
    interests_version = std::max(interests_version, more.interests_version);
}

void Losses::set_cause(wire::GapCause cause) {
    for (wire::Loss& loss : entries_) {
        loss.cause = static_cast<std::uint8_t>(cause);
    }
}

Losses Losses::take() {
    return std::exchange(*this, Losses(entries_.get_allocator().resource()));
}

} // namespace trunkline::dataplane
