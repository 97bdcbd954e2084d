#pragma once

#include "dataplane/port.hh"
#include "gateway/session/text.hh"
#include <boost/container/static_vector.hpp>

namespace trunkline::gateway {

inline constexpr std::string_view gap_property = "trunkline_gap";
using GapText = FixedString<200>;
/// Its cause, its count and its origin, with commas.
GapText text_of_gap(const dataplane::Gap& gap);

/// The gaps since a subscription's last frame, which the next one carries as properties: the first
/// as `trunkline_gap`, and those of other causes or origins as `trunkline_gap_2` and so on.
class Gaps {
public:
    static constexpr std::size_t count_max = 12;
    using Properties = boost::container::static_vector<wire::Property, count_max + 1>;

    explicit Gaps(std::pmr::memory_resource* memory) : entries_(memory) {}

    void add(const dataplane::Gap& gap);
    void clear() { entries_.clear(); }
    bool empty() const { return entries_.empty(); }
    std::uint64_t frames() const;
    /// The values are strings, and last until the next change. There is room for one more.
    Properties properties() const;

private:
    struct Entry {
        dataplane::Gap gap;
        FixedString<24> name;
        GapText text;
    };

    std::pmr::vector<Entry> entries_;
};

/// One subscription, as a protocol with acknowledgements sees it.
struct Consumer {
    static constexpr std::uint64_t unlimited = UINT64_MAX / 2;
    static constexpr std::size_t key_bytes_max = 512;

    std::uint32_t number;
    std::pmr::string key;   // What the client knows it by.
    std::pmr::string topic; // As the client gave it, behind its kind.
    Gaps gaps;
    std::optional<std::pmr::string> receipt; // Of the request that made it.
    std::uint8_t mode = 0;                   // The protocol's.
    dataplane::notice::Purpose purpose{};
    bool is_confirmed = false;
    wire::Taking::Role role{};
    bool is_wildcard = false;
    std::uint16_t tenant_prefix_bytes = 0; // Of a wildcard that starts with `T.<tenant>.`.
    std::uint32_t deliveries =
        0; // While a frame is written: how often it may have been given before.

    std::uint64_t prefetch = unlimited;
    std::uint64_t sent = 0; // While a frame is written, that is its number, from 1.
    std::uint64_t acknowledged = 0;
    Time pull_ends_at = never;
    bool wants_lone_gaps = false;
    Time gap_is_lone_at = never;

    bool is_durable() const { return purpose == dataplane::notice::Purpose::jms_durable; }
    bool is_of_queue() const { return wire::is_queue(wire::kind_of(topic)); }
    bool settles() const { return is_durable() || wire::Taking{.role = role}.settles(); }
    /// Where a frame was sent, as this client would name that. `room` is for a wildcard's.
    wire::Destination source_of(const wire::Frame& frame, std::optional<wire::Name>& room) const;
    bool gets_as_retained(const wire::Frame& frame) const {
        return role == wire::Taking::Role::retroactive && frame.is_dealt();
    }
};

dataplane::Task::Reason describe_gap(const Consumer& consumer);

/// A client's subscriptions. deliver() hands their frames to a Listener one at a time, within each
/// one's prefetch, and none before its subscription is confirmed.
class Consumers {
public:
    class Listener {
    public:
        /// If not, on_frame() is told that no body is UTF-8.
        virtual bool needs_text_scans() const { return true; }
        virtual void on_frame(Consumer& consumer, const wire::Frame& frame, Body body,
                              const TextScan& text) = 0;
        virtual bool is_concerned_by(const dataplane::Gap& /*gap*/) const { return true; }
        virtual void on_gap(const dataplane::Gap& /*gap*/) {}
        /// No frame has come after a gap, to carry the news of it, and the client asked to be told.
        virtual void on_lone_gap(Consumer& /*consumer*/) {}
        /// A browser has had all.
        virtual void on_browsed(Consumer& /*consumer*/) {}
        virtual void on_confirmed(Consumer& consumer, std::string_view unconfirmed_gateways) = 0;
        /// The consumer is gone afterwards.
        virtual void on_refused(Consumer& consumer, std::string_view reason) = 0;

    protected:
        ~Listener() = default;
    };

    /// ActiveMQ's options of a consumer.
    struct Options {
        bool is_browser = false;
        bool is_exclusive = false;
        bool is_retroactive = false;
        std::int8_t priority = 0;
    };

    struct Request {
        std::string_view key;
        wire::Terms terms;
        wire::WhenBehind when_behind = wire::WhenBehind::wait;
        std::uint64_t prefetch = Consumer::unlimited;
        std::optional<std::string_view> receipt;
        std::uint8_t mode = 0;
        bool wants_lone_gaps = false;
        Options options{};
    };

    Consumers(dataplane::Context& context, dataplane::Subscriber& subscriber,
              const dataplane::Access& access)
        : context_(context), subscriber_(subscriber), access_(access),
          by_number_(context.memory.nodes()), by_key_(context.memory.nodes()) {}

    /// Returns why not, or nothing.
    std::string_view add(const Request& request);
    /// For a purpose that is no subscription. The listener gets its answer as for a consumer, which
    /// has no key. A removal is gone after that, and a client id is held until it is removed.
    std::string_view ask(dataplane::notice::Purpose purpose, std::string_view name,
                         std::string_view token, std::optional<std::string_view> receipt);
    /// The same for a temporary destination, whose name is its key. Only its maker may consume.
    std::string_view make_temporary(std::string_view name, std::optional<std::string_view> receipt);
    void remove(Consumer& consumer);
    void clear();

    Consumer* find(std::string_view key);
    Consumer* find(std::uint32_t number);
    std::pmr::map<std::uint32_t, Consumer>& all() { return by_number_; }
    bool are_all_confirmed() const { return unconfirmed_ == 0; }
    bool holds_frames() const { return unsent_to_ != nullptr; }
    /// Of the consumers whose clients acknowledge.
    std::uint64_t unacknowledged() const;

    /// By the numbers of its frames, and at once unless there is a transaction. Ask may_settle()
    /// first.
    void settle(const Consumer& consumer, std::uint64_t first, std::uint64_t last,
                wire::Outcome outcome = wire::Outcome::done,
                dataplane::Transaction* transaction = nullptr, std::string_view cause = {});
    bool may_settle() const { return last_settled_ == 0 || subscriber_.may_settle(last_settled_); }

    /// Call it after a change to `prefetch` or `acknowledged`.
    void update_window(const Consumer& consumer);

    /// Takes one step towards telling the listener something, and returns how many bytes it looked
    /// at. Nothing, if there is nothing to tell.
    std::optional<std::size_t> deliver(Listener& listener);
    bool may_have_lone_gaps() const { return may_have_gaps_; }
    /// Calls on_lone_gap() for one consumer that is due. False if none is.
    bool tell_lone_gap(Listener& listener);

private:
    Consumer& enter(std::uint32_t number, std::string_view key, std::string_view topic,
                    std::optional<std::string_view> receipt);
    std::size_t deliver_frame(Listener& listener);
    void drop_unsent();

    dataplane::Context& context_;
    dataplane::Subscriber& subscriber_;
    const dataplane::Access& access_;
    std::pmr::map<std::uint32_t, Consumer> by_number_;
    std::pmr::map<std::string_view, Consumer*> by_key_;
    std::uint32_t last_number_ = 0;
    std::uint32_t last_settled_ = 0;
    std::size_t unconfirmed_ = 0;

    Consumer* unsent_to_ = nullptr;
    dataplane::Delivery::Frames unsent_{};
    std::optional<TextScan> scan_; // Of the first unsent frame.
    bool may_have_gaps_ = false;
};

} // namespace trunkline::gateway
