#pragma once

#include "dataplane/deliver/delivery_queue.hh"
#include "dataplane/queue/exchange.hh"

namespace trunkline::dataplane {

class Subscription;

/// A settlement on its way to the owner of its frames.
struct Settling {
    TenantId tenant;
    wire::RunId run;
    std::uint64_t session;
    wire::Tickets tickets;
    std::uint64_t owner = 0; // The hash of its node id, which outlasts its run.
};

/// What a commit settles.
struct Settlements {
    explicit Settlements(std::pmr::memory_resource* memory) : queued(memory), durable(memory) {}

    std::pmr::vector<Settling> queued;
    std::pmr::vector<storage::Settlement> durable;
};

/// A consumer's end of its sessions with owners. It shares the client's room among them as credit,
/// keeps what they deal until the client takes it, and sends the client's settlements back.
///
/// An owner that has run dry keeps some credit, so that its next frame costs no round trip. If that
/// frame then finds no room, it is sent back unseen.
class Prefetch final : private Job {
public:
    Prefetch(Context& context, Exchange& exchange, Subscription& subscription);

    void on_deal(wire::RunId from, const Batch& batch, Stretch one, const wire::Deal& deal);
    void on_note(wire::RunId from, const wire::Note& note);
    void on_break(wire::RunId run);
    void on_tick();
    /// For one that only looks, once all gateways have it.
    void poll_owners();
    /// The client's room may have changed.
    void review() { wake(); }

    /// Its next frame; or for one that only looks, once, the news that it has had all.
    std::optional<Delivery::Item> pop();
    /// False while a retroactive consumer's live frames must wait.
    bool has_given_all() const { return stage_ == Stage::over; }
    bool has_unsettled() const { return !unsettled_.empty(); }
    /// True while an owner has frames for it.
    bool expects_frames() const;

    /// By the client's count of its frames. With `into`, they go there and are not sent.
    void settle(std::uint64_t first, std::uint64_t last, wire::Outcome outcome,
                std::pmr::vector<Settling>* into, std::string_view cause);
    void note_seen(std::uint64_t frames) { seen_until_ = frames; }
    void close();

private:
    using SessionKey = std::pair<wire::RunId, std::uint64_t>;

    struct Session {
        std::int32_t route;
        std::uint64_t owner; // As in a Settling.
        std::uint64_t granted;
        std::uint64_t granted_bytes;
        std::uint64_t received = 0;
        std::uint64_t received_bytes = 0;
        std::uint64_t handed = 0;
        std::uint64_t served_at = 0; // On the count of grants.
        bool has_more = false;

        std::uint64_t credit() const {
            return received_bytes < granted_bytes ? granted - received : 0;
        }
    };

    struct Dealt {
        SessionKey session;
        wire::Deal deal;
        BufferRef buffer;
        std::uint32_t offset;
        std::size_t memory_bytes;

        wire::Frame frame() const { return wire::Frame(buffer->data + offset); }
    };

    struct Unsettled {
        Settling settling;
        std::uint64_t sequence;
    };

    /// Only one that looks gets past the first.
    enum class Stage : std::uint8_t { taking, polling, ending, over };

    void run() override;
    Session* session_for(SessionKey key, std::int32_t route, std::uint64_t dealt_before);
    void send(SessionKey key, std::int32_t route, wire::Note::Kind kind, std::uint64_t count,
              std::uint64_t bytes = 0);
    void send(const Settling& settling, std::string_view cause = {});
    void grant(SessionKey key, Session& session, std::uint64_t frames, std::size_t bytes);
    void drop(SessionKey key);
    void keep_newest(Dealt dealt);
    void check_end();
    std::uint64_t allowance() const;
    Dealt take_first();

    Context& context_;
    Exchange& exchange_;
    Subscription& subscription_;
    const wire::Taking taking_;
    const TenantId tenant_;

    std::pmr::map<SessionKey, Session> sessions_;
    std::pmr::list<Dealt> dealt_;
    std::size_t dealt_bytes_ = 0;
    std::pmr::map<std::uint64_t, Unsettled> unsettled_; // By the client's count.
    std::uint64_t seen_until_ = UINT64_MAX;
    std::uint64_t grants_ = 0;

    Stage stage_ = Stage::taking;
    std::pmr::map<wire::RunId, std::uint64_t> polled_; // How many of its workers have answered.
    Time polled_at_{};
    std::pmr::map<std::uint64_t, std::pmr::list<Dealt>::iterator> newest_; // By their topics.
    std::uint64_t missed_ = 0;
};

} // namespace trunkline::dataplane
