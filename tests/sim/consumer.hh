#pragma once

#include "tests/sim/clients.hh"

namespace trunkline::sim {

/// What the consumers of a queue have done between them. It outlives them.
struct Takings {
    struct Take {
        Stamp stamp;
        std::uint32_t attempt; // Of the transaction that sent it, if one did.
        bool is_marked;
        std::string gateway;
        bool is_settled = false; // Or its commit was asked for.
    };

    std::vector<Take> takes;
};

struct Appetite {
    std::string queue;
    wire::Taking taking{.prefetch = 10, .role = wire::Taking::Role::shared};
    Duration time_per_frame{};
    std::string selector;
    /// It sends each frame on to all of these, in one transaction with its settlement.
    std::vector<std::string> forwards_to;
    unsigned gives_up_one_in = 0; // It releases the frame, or rolls back.
};

/// Takes a queue's frames one at a time, works on each, and then settles it.
class Consumer final : private dataplane::Job {
public:
    Consumer(Gateway& gateway, Takings& takings, Appetite appetite);
    ~Consumer() override;

private:
    void run() override;
    void take(const dataplane::Delivery::Frames& frames);
    void finish();
    void forward(const Takings::Take& take);

    Gateway& gateway_;
    Takings& takings_;
    const Appetite appetite_;
    dataplane::Subscriber subscriber_;
    dataplane::Transactions transactions_;
    std::uint64_t taken_ = 0;
    std::optional<std::uint32_t> holding_;                     // Its place in the takings.
    std::shared_ptr<Time> done_at_ = std::make_shared<Time>(); // Events check that it lives.
};

} // namespace trunkline::sim
