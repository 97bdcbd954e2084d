#include "ctrl/mesh/departures.hh"

namespace trunkline::ctrl {
namespace {

/// An answer can be lost, and each new advertisement gets another.
constexpr Duration announcement_spacing = std::chrono::milliseconds(500);

} // namespace

void Departures::announce(Leaving leaving, Time now) {
    const std::optional<proto::Advert>& last = directory_.own().advert;
    announced_after_ = last ? last->number() : 0;
    confirmed_.clear();
    repeat_at_ = now + announcement_spacing;
    advertiser_.announce(leaving);
}

void Departures::on_confirmed(RunId source, std::uint64_t number) {
    if (number > announced_after_ && peers_.all().contains(source)) {
        confirmed_.insert(source);
    }
}

void Departures::poll(Time now) {
    if (now >= repeat_at_) {
        repeat_at_ = now + announcement_spacing;
        if (!unconfirmed().empty()) {
            advertiser_.announce(advertiser_.leaving());
        }
    }
}

std::vector<RunId> Departures::unconfirmed() const {
    std::vector<RunId> runs;
    for (const auto& [run, peer] : peers_.all()) {
        if (peer.reach == dataplane::Reach::routed && !confirmed_.contains(run)) {
            runs.push_back(run);
        }
    }
    return runs;
}

void Departures::answer_others() {
    std::erase_if(answers_,
                  [this](const auto& entry) { return !peers_.all().contains(entry.first); });
    for (const auto& [run, peer] : peers_.all()) {
        if (peer.leaving == Leaving::no) {
            continue;
        }
        const std::optional<proto::Advert>& advert = directory_.find(run)->advert;
        Answer& answer = answers_[run];
        if (advert && advert->number() > answer.number && !std::exchange(answer.is_looking, true)) {
            answer_when_clear(run, *advert);
        }
    }
}

// The workers are asked behind every table sent so far. A gateway that is closing gets no answer
// while they hold frames for it.
void Departures::answer_when_clear(RunId run, const proto::Advert& advert) {
    using dataplane::command::FindFrames;
    const auto on_results = [this, run, number = advert.number(),
                             is_closing = advert.is_closing()](auto results) {
        const bool must_wait = is_closing && std::ranges::any_of(results, [](const auto& result) {
                                   return std::get<FindFrames>(result).are_held;
                               });
        proto::RoutedMessage routed;
        routed.set_departure_applied(number);
        answers_[run].is_looking = false;
        if (!must_wait && router_.send(run, std::move(routed))) {
            answers_[run].number = number;
        }
    };
    output_.broadcast(FindFrames{run}, on_results);
}

} // namespace trunkline::ctrl
