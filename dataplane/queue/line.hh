#pragma once

#include "dataplane/commands.hh"
#include "dataplane/queue/ranges.hh"
#include "dataplane/runtime/context.hh"

namespace trunkline::dataplane {

class Line;

/// What all the queues of one worker have in common.
struct QueueTotals {
    std::size_t cached_bytes = 0;
    // Appends of persistent frames. They are answered in order.
    std::uint64_t appends_sent = 0;
    std::uint64_t appends_synced = 0;
    std::uint64_t last_arrival = 0;
    WaitList for_store; // Woken by each of its answers, and each tick.

    /// It follows the wall clock, so that it is above those of earlier runs.
    std::uint64_t next_arrival() {
        const auto now = std::chrono::system_clock::now().time_since_epoch();
        return last_arrival =
                   std::max<std::uint64_t>(last_arrival + 1, now / std::chrono::microseconds(1));
    }
};

/// One frame that is not settled.
struct Queued {
    enum class State : std::uint8_t { ready, dealt, rejected, leaving };

    Line* line;
    std::uint64_t number;
    std::uint64_t arrival = 0;
    BufferRef buffer{}; // Null while it is only in the store.
    std::uint32_t offset = 0;
    std::uint32_t deliveries = 0;
    State state = State::ready;
    // While it is dealt.
    std::uint64_t session = 0;
    std::uint64_t sequence = 0;
    ListHook lease{};

    wire::Frame frame() const { return wire::Frame(buffer->data + offset); }
};

/// A queue's frames of one priority, either persistent or not, by their numbers. Memory is a cache
/// of what the store has. Persistent frames enter it once they are synced. The others begin there,
/// and are written, oldest first, only when it must shrink.
class Line final : private StoreUser {
public:
    class Owner {
    public:
        /// There may be a frame to deal from that number on.
        virtual void on_ready(const Line& line, std::uint64_t number) = 0;

    protected:
        ~Owner() = default;
    };

    struct Key {
        std::uint8_t priority;
        bool is_persistent;

        static constexpr std::size_t count = 2 * (wire::priority_max + 1);
        /// The highest priority first.
        std::size_t index() const {
            return 2 * (wire::priority_max - priority) + (is_persistent ? 0 : 1);
        }
    };

    Line(Context& context, QueueTotals& totals, Owner& owner, TenantId tenant,
         std::string_view name, Key line_key);
    Line(const Line&) = delete;
    Line& operator=(const Line&) = delete;
    ~Line();

    const Key key;
    const storage::HolderId id;

    void resume(const command::ResumeQueue& resume);
    void add(const Batch& batch, Stretch frames, std::uint64_t arrival);

    struct Next {
        Queued* entry = nullptr;
        bool is_loading = false; // Then on_ready() follows.
    };
    /// The first from that number on, in whatever state.
    Next next(std::uint64_t number);
    /// Of the oldest frame that waits for its sync.
    std::optional<std::uint64_t> unsynced_arrival() const;
    /// False until the store knows that its frames may be dealt.
    bool open();
    /// Until the next open(), a crash marks no more frames as dealt than were.
    void close();
    void note_dealt(std::uint64_t number) { dealt_until_ = std::max(dealt_until_, number + 1); }

    void for_each_in(std::uint64_t first, std::uint64_t end, auto visit) {
        for (auto next = entries_.lower_bound(first);
             next != entries_.end() && next->first < end;) {
            visit((next++)->second);
        }
    }
    void settle(std::uint64_t first, std::uint64_t end);
    /// Sends the store what has been settled, and asks it again if it was full.
    void keep_up();

    /// Gives up about `bytes` of memory: first what lies before `passed`, and then the newest.
    void shrink(std::size_t bytes, std::uint64_t passed);
    std::size_t cached_bytes() const { return cached_bytes_; }
    std::size_t writing_bytes() const { return writing_bytes_; }
    /// Frames that are in memory alone.
    std::uint64_t unwritten() const;
    bool is_full() const { return standing_.is_full; }
    bool is_empty() const { return entries_.empty() && unloaded_.empty() && writing_.empty(); }
    std::uint64_t end() const { return end_; }

private:
    struct Writing {
        Stretch frames;
        std::uint64_t arrival;
    };

    void on_answer(StoreRequest& request) override;
    void on_written(const StoreRequest& request);
    void on_page(const storage::request::Read& read);
    bool load(const storage::Page& page, const storage::Page::Piece& piece, bool is_first);
    Queued& cache(std::uint64_t number, const BufferRef& buffer, std::uint32_t offset,
                  std::uint64_t arrival);
    void cache(std::uint64_t first, const Batch& batch, Stretch frames, std::uint64_t arrival);
    void uncache(Queued& entry);
    void write(const Batch& batch, Stretch frames, std::uint64_t arrival, std::uint64_t first);
    void spill();

    Context& context_;
    QueueTotals& totals_;
    Owner& owner_;
    const TenantId tenant_;
    const std::string_view name_;
    const std::uint64_t token_;

    std::pmr::map<std::uint64_t, Queued> entries_;
    Ranges unloaded_; // May be in the store, and have no bytes here.
    std::size_t cached_bytes_ = 0;
    std::uint64_t end_ = 0;
    std::uint64_t sent_until_ = 0;    // To the store.
    std::uint64_t written_until_ = 0; // And answered.
    std::uint64_t dealt_until_ = 0;
    std::uint64_t suspect_until_ = 0; // An earlier run may have dealt these.

    std::pmr::list<Writing> writing_;
    std::size_t writing_bytes_ = 0;
    std::optional<std::uint64_t> loading_until_;
    std::pair<std::uint64_t, std::uint64_t> unsent_settlement_{};
    storage::Request::Standing standing_;
    enum class Opening : std::uint8_t { closed, asked, open } opening_ = Opening::closed;
    bool has_holder_ = false;
    Time loads_at_{}; // After it lacked memory for a page.
    Time polled_at_{};
};

} // namespace trunkline::dataplane
