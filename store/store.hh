#pragma once

#include "base/recent_set.hh"
#include "store/catalogue.hh"
#include "store/log.hh"

#include <list>

namespace trunkline::storage {

/// How the store stands, for other threads.
struct Summary {
    struct Held {
        HolderId id;
        HolderKind kind;
        std::uint64_t tenant;
        std::string name;
        std::uint64_t frames;
        std::uint64_t bytes;
        std::uint64_t oldest_ms;
        bool is_full;
        bool has_inherited; // Some of its frames are from an earlier run.

        bool operator==(const Held&) const = default;
    };

    std::vector<Held> held; // Those that have frames, or no room.
    std::uint64_t used_bytes = 0;
    std::uint64_t bytes_max = 0;
    std::string fault; // Why appends wait, if they do.
    std::uint64_t written_bytes = 0;
    std::uint64_t syncs = 0;
    std::uint64_t frames_too_old = 0;
    std::uint64_t frames_damaged = 0;
    std::uint64_t frames_let_go = 0;

    bool operator==(const Summary&) const = default;
};

/// Frames on disk, each for one or more holders. One thread uses it: take() each request, and then
/// call serve_reads(), write() and keep_up() in turn. It is told the time, as the wall clock has
/// it.
class Store {
public:
    struct Limits {
        std::uint64_t bytes;
        std::uint64_t age_ms; // Of a gateway's frames.
    };
    /// It must hold answers back until the call to the store has returned.
    using Answer = std::function<void(Request&)>;

    /// Reads what an earlier run has left. Throws std::runtime_error. `salt` is random.
    Store(Disk& disk, Limits limits, std::uint32_t salt, Answer answer);

    void set_limits(Limits limits) { limits_ = limits; }

    void take(Request& request);
    // Each returns whether it did anything.
    bool serve_reads();
    /// One group of appends, with one sync.
    bool write(std::uint64_t now_ms);
    /// Saves what has been settled, and once a second frees what it can.
    void keep_up(std::uint64_t now_ms);
    /// For a clean stop.
    void finish();

    /// False if a lull in requests leaves it nothing to do but let frames age.
    bool has_upkeep() const;
    const std::string& fault() const { return fault_; }
    Summary summary() const;
    const std::map<HolderId, Holder>& holders() const { return holders_; }

    // These six throw std::runtime_error if the disk fails. remove() has then changed nothing.
    /// There must be none of that name.
    void add_durable(std::uint64_t tenant, const std::string& name, const std::string& terms);
    void remove(HolderId id);
    void sync_settlements() { sync(); }
    /// Lets go of what is held for a gateway. If `is_loss`, its readers are told.
    void drop_gateway(const std::string& name, bool is_loss);
    /// What the mesh knows of other gateways. The store does not read it. Empty is nothing.
    void remember(const std::map<std::string, std::string>& gateways);
    std::map<std::string, std::string> recall() { return catalogue_.load_gateways(); }

private:
    class Group;
    /// Where a holder's reader can go on, if it asks for that number or a later one.
    struct Bookmark {
        std::uint64_t segment;
        std::uint64_t offset;
        std::uint64_t number;
    };

    Holder* find(HolderId id);
    Holder& add(Holder holder);
    void erase(HolderId id);
    void answer(Request& request);
    bool is_full(const Holder& holder) const;
    void count_bytes(const Holder& holder, std::int64_t more);
    Holder& add_for(const request::Append& append);
    void open_reader(Holder& holder, std::uint64_t reader);
    void advance(Holder& holder, const std::function<void()>& change);
    void close_reader(HolderId id, const request::Close& close);

    // In store_write.cc.
    void recover();
    void recover(std::uint64_t segment);
    void apply(const Record& record, std::optional<Bytes> body, std::uint64_t segment);
    void note_frames(Holder& holder, const Claim& claim, Bytes body);
    void seal();
    void fail(const std::string& reason, std::uint64_t now_ms);

    // In store_read.cc.
    std::unique_ptr<Page> read(Holder& holder, std::uint64_t from);
    void read_portion(Holder& holder, const Holder::Portion& portion, std::uint64_t& number,
                      Page& page, std::size_t bytes_max);
    Bookmark& bookmark_for(const Holder& holder, std::uint64_t segment, std::uint64_t number);
    void note_damaged(Holder& holder, std::uint64_t& number, std::uint64_t until, Page& page);

    // In store_upkeep.cc.
    void commit(const std::function<void()>& more = {});
    void sync(const std::function<void()>& more = {});
    bool attempt(const std::function<void()>& work);
    void drop_aged(std::uint64_t now_ms);
    void tidy(std::uint64_t now_ms);
    void reclaim(std::uint64_t now_ms);
    void compact(std::uint64_t segment);
    std::uint64_t segment_bytes() const;

    Disk& disk_;
    std::uint64_t seed_; // Of this run.
    Limits limits_;
    Answer answer_;
    Catalogue catalogue_;
    Catalogue::Basics basics_;
    Log log_;

    std::map<HolderId, Holder> holders_;
    std::map<std::uint64_t, Holder*> by_serial_;
    std::map<std::uint64_t, std::uint64_t> bytes_by_tenant_;
    std::map<std::string, std::uint64_t> bytes_by_gateway_;
    std::map<std::uint64_t, std::vector<Bookmark>> bookmarks_; // By serial, the last used last.
    RecentSet identities_{262144}; // Of durable subscriptions' repeatable frames.

    std::list<Request*> appends_;
    std::vector<Request*> opens_;
    std::vector<Request*> syncs_;
    std::multimap<HolderId, Request*> reads_;
    std::set<HolderId> readable_; // Their reads may now have an answer.
    std::map<const Page*, std::unique_ptr<Page>> pages_;
    std::size_t page_bytes_ = 0;
    std::vector<std::byte> spare_page_; // Until the next upkeep. Fresh memory is slow to fill.
    std::vector<std::byte> records_;    // Of the group that is being written.
    std::size_t group_bytes_peak_ = 0;  // Since the last upkeep, which gives spare room back.

    // What the catalogue has yet to be told.
    std::set<std::uint64_t> changed_;
    std::set<std::pair<std::uint64_t, std::uint64_t>> changed_marks_;
    bool has_settlements_ = false;
    bool has_new_holders_ = false;
    bool is_synced_ = true;

    bool must_seal_ = false;
    std::uint64_t written_ms_ = 0;
    std::uint64_t retry_ms_ = 0;
    std::uint64_t kept_up_ms_ = 0;
    std::uint64_t marks_swept_ms_ = 0;
    bool may_reclaim_ = true;
    std::string fault_;
    Summary totals_;
};

} // namespace trunkline::storage
