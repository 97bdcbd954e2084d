#pragma once

#include "tests/sim/gateway.hh"

namespace trunkline::sim {

/// What a source has done. It outlives the source, and frames name it by its index.
struct Ledger {
    std::string topic;
    std::string gateway;
    std::vector<Time> published_at; // By frame number.
    std::vector<bool> is_confirmed; // By a flush.
    bool has_crashed = false;
};

struct Traffic {
    std::string topic = "t";
    std::vector<std::size_t> sizes{1000};
    Duration spacing{}; // Between frames; zero for as fast as it may.
    unsigned keys = 5;
    dataplane::TenantId tenant = 0;
    wire::Tier tier = wire::Tier::bulk;
    wire::FlushLevel level = wire::FlushLevel::delivered;
    bool has_property = false; // `n`, the frame's number modulo 1,000.
    bool is_persistent = false;
};

/// The start of each body. The rest is the number's low byte.
struct Stamp {
    std::uint32_t ledger;
    std::uint32_t number;

    auto operator<=>(const Stamp&) const = default;
};

struct Wish {
    std::string topic = "t";
    dataplane::TenantId tenant = 0;
    wire::WhenBehind when_behind = wire::WhenBehind::wait;
    std::string selector;
    Duration time_per_frame{}; // What it takes over each.
    std::string durable_name;
};

/// Publishes numbered frames, and flushes again and again.
class Source final : private dataplane::Job {
public:
    Source(Gateway& gateway, Ledger& ledger, std::uint32_t ledger_index, Traffic traffic);
    ~Source() override;

    void stop() { is_stopped_ = true; }
    const Ledger& ledger() const { return ledger_; }
    bool is_settled() const { return settled_ == ledger_.published_at.size(); }

private:
    void run() override;
    bool publish();
    void flush();
    void wake_at(Time time);

    Gateway& gateway_;
    Ledger& ledger_;
    std::uint32_t ledger_index_;
    Traffic traffic_;
    dataplane::Publisher publisher_;
    bool is_stopped_ = false;
    bool is_gathered_ = false;
    Time next_frame_{};
    std::shared_ptr<Time> alarm_ = std::make_shared<Time>(never);
    std::size_t settled_ = 0;
    std::size_t flushing_ = 0;
};

/// Subscribes, reads, and notes what it gets.
class Sink final : private dataplane::Job {
public:
    struct Receipts {
        std::vector<bool> has; // By frame number.
        std::vector<Time> at;  // The same.
        std::size_t count = 0;
        std::size_t redelivered = 0;
        std::size_t bytes = 0;
        std::map<std::int32_t, std::uint32_t> last_by_key;
    };

    Sink(Gateway& at, const Wish& wish);
    ~Sink() override;

    void resume() {
        is_reading = true;
        wake();
        gateway.wake();
    }

    /// It goes on from what an earlier reader of its durable subscription had.
    void follow(const std::map<std::uint32_t, Receipts>& earlier) {
        by_ledger = earlier;
        for (const auto& [ledger, receipts] : earlier) {
            followed_[ledger] = receipts.has.size();
        }
    }

    std::size_t bytes() const;
    std::size_t frames() const;

    bool has(std::uint32_t ledger, std::size_t number) const {
        const auto found = by_ledger.find(ledger);
        return found != by_ledger.end() && number < found->second.has.size() &&
               found->second.has[number];
    }

    Gateway& gateway;
    const std::string topic;
    std::optional<Time> confirmed_at;
    std::string unconfirmed;
    std::map<std::uint32_t, Receipts> by_ledger;
    std::vector<dataplane::Gap> gaps;
    std::vector<std::string> faults; // Frames that came twice, out of order or changed.
    std::size_t frames_before_last_gap = 0;
    Time last_received{};
    bool is_reading = true;
    bool expects_marks = true; // On frames that come again.
    Duration longest_pause{};

private:
    void run() override;
    void pace();
    void take(const dataplane::Delivery::Frames& frames);
    void check(const wire::Frame& frame, bool is_redelivered);

    dataplane::Subscriber subscriber_;
    const Duration time_per_frame_;
    std::uint64_t taken_ = 0;
    std::map<std::uint32_t, std::size_t> followed_;

    std::shared_ptr<bool> is_busy_ = std::make_shared<bool>(false); // Events check that it lives.
};

} // namespace trunkline::sim
