#pragma once

#include "dataplane/forward/outbound_flow.hh"
#include "dataplane/match/matcher.hh"

namespace trunkline::dataplane {

/// Finds which frames of a batch each other gateway wants. Call advance() until it returns true,
/// and clear() before the next batch.
class Survey {
public:
    struct Recipient {
        explicit Recipient(std::pmr::memory_resource* memory)
            : wanted(memory), awaited(memory), losses(memory), unawaited_losses(memory) {}

        /// Takes the wanted frames of the topics for which `is_taken(topic)` is true.
        Picks take_if(const Batch& batch, const auto& is_taken);

        wire::RunId run = 0;
        std::uint64_t interests_version = 0;

        Picks wanted;
        Picks awaited; // By a subscription that waits.
        bool is_durable = false;

        // Who would miss what, if it lost all that it wants, or all but what is awaited. That takes
        // every match, so it is found only for a flow that is full or has no route.
        bool is_tallied = false;
        Losses losses;
        Losses unawaited_losses;
    };

    explicit Survey(const FlowGroup& group);

    bool advance(const Batch& batch, Budget& budget);
    std::pmr::list<Recipient>& recipients() { return recipients_; }
    void clear();

    /// What a recipient would lose. It can be taken once.
    static Losses take_losses(Recipient& recipient, const Batch& batch, bool keeps_awaited,
                              wire::GapCause cause);

private:
    void begin(const Destination& destination);
    void tally(const InterestSet::Topic& topic, const InterestSet::Group& group,
               const Matcher::Match* match, Stretch frames);

    const FlowGroup& group_;
    Matcher matcher_;
    wire::RunId surveyed_ = 0; // With all before it.
    Recipient current_;
    std::pmr::list<Recipient> recipients_;
};

Picks Survey::Recipient::take_if(const Batch& batch, const auto& is_taken) {
    Picks taken(wanted.memory());
    Picks rest(wanted.memory());
    Picks awaited_rest(wanted.memory());
    batch.for_each_span([&](const Batch::Span& span) {
        const bool takes_span = is_taken(span.topic);
        for (std::uint32_t offset = span.offset; offset < span.end();) {
            const Stretch one{offset, static_cast<std::uint32_t>(batch.frame_at(offset).size()), 1};
            if (wanted.has(offset)) {
                (takes_span ? taken : rest).pick(one);
            }
            if (!takes_span && awaited.has(offset)) {
                awaited_rest.pick(one);
            }
            offset = one.end();
        }
    });
    if (!taken.empty()) {
        wanted = std::move(rest);
        awaited = std::move(awaited_rest);
    }
    return taken;
}

} // namespace trunkline::dataplane
