#pragma once

#include "dataplane/queue/dealing.hh"
#include "dataplane/queue/exchange.hh"

#include <unordered_map>

namespace trunkline::dataplane {

class Queues;

/// The frames that were sent to one queue at this gateway, and their dealing to consumers anywhere.
/// A frame is leased to one consumer at a time, and stays until one settles it.
///
/// One with a topic's name holds that topic's retained frame, and is only ever browsed.
class Queue final : public Job, private Line::Owner {
public:
    Queue(Queues& queues, TenantId queue_tenant, std::string_view queue_name);
    ~Queue() override;

    const TenantId tenant;
    const std::pmr::string name;

    void resume(const command::ResumeQueue& resume);
    enum class Room : std::uint8_t { yes, soon, none };
    Room room_for(Line::Key key) const;
    /// Counts bytes that are taken though there is no room. False once that is too many.
    bool overdraw(std::size_t bytes);
    void add(const Batch& batch, Stretch frames, Line::Key key);
    /// Drops all that it has. Returns whether there was anything.
    bool clear();

    /// Follows the table's consumers.
    void find_consumers();
    void on_note(Dealing& dealing, const wire::Note& note);
    void settle(const wire::Tickets& tickets, std::uint64_t session, std::string_view cause);
    void on_break(wire::RunId run);
    /// Returns true once it can go.
    bool on_tick();
    /// True while a drain should wait for it.
    bool is_busy() const;
    void describe(QueueState& state) const;

private:
    using Consumer = std::pair<wire::RunId, wire::ConsumerId>;

    void run() override;
    void on_ready(const Line& line, std::uint64_t number) override;
    Line& line_for(Line::Key key);
    std::size_t cached_bytes() const;
    void trim();

    // In queue_sessions.cc.
    void note_consumers(wire::RunId run, const InterestSet& interests, Duration round_trip);
    void begin(Dealing& dealing);
    void rank();
    void take_back(Dealing& dealing, std::uint64_t kept_until, std::uint64_t seen_until);
    void give_back(Queued& entry, bool was_seen);
    /// Its leases come back, as seen up to that place in it.
    void end(Dealing& dealing, std::uint64_t seen_until);
    void erase(Dealing& dealing);
    void reset(Dealing& dealing);
    void tell(const Dealing& dealing, wire::Note::Kind kind);
    bool awaits_last_words() const;

    // In queue_deal.cc.
    void enlist(Dealing& dealing);
    void serve(Dealing& dealing, Budget& budget);
    Line::Next next_for(Dealing& dealing, Budget& budget);
    Line::Next next_in(Line& line, Dealing& dealing, Budget& budget);
    bool is_for(const Dealing& dealing, const Queued& entry) const;
    bool deal(Dealing& dealing, Queued& entry);
    void note_group(const Dealing& dealing, std::uint64_t group, bool is_last);
    void rewind();
    bool has_expired(const Queued& entry) const;
    void retire(Queued& entry, std::string_view cause = {});
    void sweep(Budget& budget);

    Queues& queues_;
    Context& context_;
    const AccountUse account_;
    const std::int32_t route_;
    std::pmr::map<std::size_t, Line> lines_; // By their keys' index.

    std::pmr::map<Consumer, Dealing> dealings_;
    IntrusiveQueue<Dealing, &Dealing::waiting, &Dealing::turn> turns_;
    const Dealing* exclusive_ = nullptr;
    std::pmr::unordered_map<std::uint64_t, std::uint64_t> groups_; // The session of each.
    std::uint64_t deals_ = 0;
    std::uint64_t wall_clock_ms_ = 0;
    bool has_news_ = false; // For the consumers that wait.
    bool must_find_consumers_ = false;
    Time used_at_;
    std::size_t overdraft_bytes_ = 0;

    // A sweep goes through all frames, for those that have expired or were rejected.
    std::uint64_t sweep_at_ms_ = UINT64_MAX;
    Time swept_at_{};
    std::optional<std::pair<std::size_t, std::uint64_t>> sweep_place_; // A line and a number.
    Duration sweep_spacing_{};
};

} // namespace trunkline::dataplane
