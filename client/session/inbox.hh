#pragma once

#include "wire/deal.hh"
#include "wire/destination.hh"
#include "wire/record_reader.hh"

#include <trunkline/client.hh>

#include <map>
#include <utility>

namespace trunkline::client {

/// The subscriptions, and what has arrived for them and for the agent, in order. It outlives
/// connections.
class Inbox {
public:
    struct Entry {
        std::string topic;
        SubscribeOptions options;
        std::string durable_name;
        wire::Taking taking;
        /// The gateway's first answer: who has not confirmed, or why it refused.
        std::optional<std::variant<std::string, Error>> answer;
        bool has_started = false;
        /// Why the connection ended, until the subscription is in force again.
        std::optional<std::string> gap_reason;
        std::uint64_t frames_seen = 0; // By the program, of this connection's.

        bool is_durable() const { return !durable_name.empty(); }
        bool settles() const { return is_durable() || taking.settles(); }
    };

    explicit Inbox(std::size_t bytes_max) : bytes_max_(bytes_max) {}

    Entry& add(std::uint32_t id, Entry entry) { return entries_[id] = std::move(entry); }
    bool remove(std::uint32_t id) { return entries_.erase(id) > 0; }
    const std::map<std::uint32_t, Entry>& entries() const { return entries_; }

    /// Takes a record if it is about a subscription. False if it is malformed.
    bool accept(wire::Record record);
    void note_connection_lost(const std::string& reason);
    /// The next connection is to the home of the durable subscriptions, so they have missed
    /// nothing.
    void note_same_gateway();
    std::uint32_t connections_lost() const { return connections_lost_; }

    /// For events that belong to no subscription. pop() throws an Error when it reaches it.
    void push(Call call);
    void push(const Error& error) { push(Item{0, 0, error}); }

    bool is_empty() const { return next_ == queue_.size(); }
    bool has_events() const { return !is_empty() || !current_.body.empty(); }
    std::size_t bytes() const { return bytes_; }
    /// Keeps the last message valid.
    void drop_frames(bool only_unsettled = false);
    bool is_full() const { return bytes_ > bytes_max_; }

    /// Releases the last message and gives the next event. Throws for a subscription that ended.
    std::optional<Event> pop();
    /// Keeps the last message where it is.
    const std::shared_ptr<const std::byte[]>& message_memory() const { return current_.memory; }
    /// The browser at whose end pop() has given nothing, or 0.
    std::uint32_t browsed() const { return browsed_; }
    std::uint32_t take_browsed() { return std::exchange(browsed_, 0); }

private:
    struct Item {
        std::uint32_t id = 0;
        std::size_t bytes = 0;
        std::variant<wire::Record, Gap, Error, Call, std::monostate>
            content; // The last ends a browser.
    };

    void push(Item item);
    void note_in_force(std::uint32_t id, Entry& entry);
    void end(std::uint32_t id, Entry& entry, std::string_view reason);

    std::map<std::uint32_t, Entry> entries_;
    /// Not a deque, which allocates as it moves along.
    std::vector<Item> queue_;
    std::size_t next_ = 0;
    wire::Record current_; // Its body is the frames not yet given out.
    std::size_t bytes_ = 0;
    std::size_t bytes_max_;
    std::uint32_t connections_lost_ = 0;
    std::uint32_t browsed_ = 0;
};

} // namespace trunkline::client
