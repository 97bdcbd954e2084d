#pragma once

#include "base/text/json.hh"
#include "services/explain/candidate.hh"

namespace trunkline::gateway::explain {

/// A frame as the gateway would have taken it in.
struct Question {
    dataplane::TenantId tenant = 0;
    std::vector<std::byte> frame;
    std::string refusal; // Why the asker may not publish it, if so.
};

/// Sorts subscriptions into those that would get a frame and those that nearly would. It counts
/// them all, and keeps the first few of each sort. Call judge() for each, and then render() once.
/// A filter can take long, so this is not for the control core.
class Explanation {
public:
    explicit Explanation(Question question) : question_(std::move(question)) {}

    void judge(const Candidate& candidate);

    /// Adds its findings to `answer`. The text fits the answer to a call.
    std::string render(Json answer) &&;

private:
    /// In the order in which they are listed.
    enum class Reason : std::uint8_t {
        access,
        out_of_reach,
        selector,
        pattern,
        shard,
        scope,
        telemetry,
        exclusive,
        browser,
        tenant,
        kind,
        similar_topic,
        count
    };
    struct Miss {
        Reason reason;
        std::string detail;
        Json more = Json::object(); // Further members for its entry.
        unsigned distance = 0;
    };
    struct Misses {
        std::size_t count = 0;
        std::vector<std::pair<unsigned, Json>> nearest;
    };
    /// The least is the exclusive consumer that a queue deals to.
    using Seniority = std::tuple<int, std::uint64_t, wire::RunId, wire::ConsumerId>;

    wire::Frame frame() const { return wire::Frame(question_.frame.data()); }
    Misses& misses_of(Reason reason) { return misses_[static_cast<std::size_t>(reason)]; }
    static Seniority seniority_of(const Candidate& candidate);

    std::optional<Miss> resemblance_of(const Candidate& candidate) const;
    std::optional<Miss> miss_by_terms(const Candidate& candidate) const;
    std::optional<Miss> miss_by_filter(const Candidate& candidate) const;
    std::optional<Miss> miss_by_delivery(const Candidate& candidate) const;
    void note(const Candidate& candidate, const Miss& miss);
    void yield_to_exclusive();

    const Question question_;
    std::size_t recipient_count_ = 0;
    std::vector<Candidate> recipients_;
    std::array<Misses, static_cast<std::size_t>(Reason::count)> misses_;
    std::optional<Candidate> exclusive_;
    bool is_exclusive_a_recipient_ = false;
};

} // namespace trunkline::gateway::explain
