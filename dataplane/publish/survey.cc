#include "dataplane/publish/survey.hh"

namespace trunkline::dataplane {

Survey::Survey(const FlowGroup& group)
    : group_(group), matcher_(group.context.worker, group.context.memory.nodes()),
      current_(group.context.memory.nodes()), recipients_(group.context.memory.nodes()) {}

void Survey::clear() {
    surveyed_ = current_.run = 0;
    recipients_.clear();
}

void Survey::begin(const Destination& destination) {
    matcher_.reset();
    current_ = Recipient(group_.context.memory.nodes());
    current_.run = destination.run;
    current_.interests_version = destination.interests_version;
    const auto flow = group_.flows.find(destination.run);
    const bool has_durables = group_.label.tier == wire::Tier::bulk && !destination.is_heir;
    matcher_.heed({has_durables ? Claim::durable : Claim::wait,
                   destination.is_closing ? Claim::durable : Claim::drop});
    current_.is_tallied = destination.reach >= Reach::unreachable ||
                          (flow != group_.flows.end() && !flow->second.takes_at_once());
}

bool Survey::advance(const Batch& batch, Budget& budget) {
    const auto on_match = [this](const InterestSet::Topic& topic, const InterestSet::Group& group,
                                 const Matcher::Match* match, Stretch frames) {
        current_.wanted.pick(frames);
        current_.is_durable |= group.claim == Claim::durable;
        if (group.claim != Claim::drop) {
            current_.awaited.pick(frames);
        }
        if (current_.is_tallied) {
            tally(topic, group, match, frames);
        }
        return true;
    };
    const std::vector<Destination>& destinations = group_.context.table->destinations;
    for (auto next = std::ranges::upper_bound(destinations, surveyed_, {}, &Destination::run);
         next != destinations.end(); ++next) {
        if (current_.run != next->run) {
            begin(*next);
        }
        const auto depth = current_.is_tallied ? Matcher::Depth::all : Matcher::Depth::first;
        if (!matcher_.match(*next->interests, group_.label.tenant, batch, depth, budget,
                            on_match)) {
            return false;
        }
        surveyed_ = next->run;
        if (!current_.wanted.empty()) {
            recipients_.push_back(std::move(current_));
        }
    }
    return true;
}

// The groups that wait come first, so by now it is known whether these frames are awaited.
void Survey::tally(const InterestSet::Topic& topic, const InterestSet::Group& group,
                   const Matcher::Match* match, Stretch frames) {
    if (group.is_vague && match != nullptr) {
        return;
    }
    const std::uint64_t whole = topic.digest;
    const std::uint64_t whom = group.is_vague ? whole
                                              : digest_of(whole, group.shard, group.claim,
                                                          match != nullptr ? match->digest : 0);
    current_.losses.blame(whom, frames.frames, {});
    if (current_.awaited.end() < frames.end()) {
        current_.unawaited_losses.blame(whom, frames.frames, {});
    }
}

Losses Survey::take_losses(Recipient& recipient, const Batch& batch, bool keeps_awaited,
                           wire::GapCause cause) {
    Losses losses = (keeps_awaited ? recipient.unawaited_losses : recipient.losses).take();
    losses.frames = recipient.wanted.frames() - (keeps_awaited ? recipient.awaited.frames() : 0);
    losses.interests_version = recipient.interests_version;
    if (!recipient.is_tallied && losses.frames > 0) { // Its flow has filled since the survey began.
        batch.for_each_span([&](const Batch::Span& span) {
            losses.blame(wire::digests_of(span.topic), span.frames, {});
        });
    }
    losses.set_cause(cause);
    return losses;
}

} // namespace trunkline::dataplane
