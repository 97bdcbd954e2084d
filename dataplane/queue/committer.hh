#pragma once

#include "dataplane/publish/publisher.hh"
#include "dataplane/queue/transaction.hh"

namespace trunkline::dataplane {

/// A transaction that is to take effect.
struct Commit {
    explicit Commit(Transaction&& closed);

    Transaction transaction;
    Settlements settlements;
    bool settles_last = false; // Only once its frames are stored.

    // Its place in the journal: its frames, and then its record.
    storage::HolderId journal = 0;
    std::uint64_t record = 0;
    bool is_replay = false;
};

/// Makes commits take effect, one after another. One with anything persistent is first synced to
/// the journal. Then its settlements leave and its frames are published, and once those are stored
/// the journal lets go of them.
class Committer final : public Job, private StoreUser {
public:
    /// `client` may be null.
    Committer(Journal& journal, Job* client);
    ~Committer() override { publisher_.close(); }

    void add(Commit&& commit);
    /// The client has gone, and this goes when it is done.
    void disown() { client_ = nullptr; }

    std::optional<message::Flushed> outcome_of(std::uint64_t commit) const;
    bool is_idle() const { return commits_.empty(); }
    bool is_over() const { return client_ == nullptr && is_idle(); }
    std::size_t backlog() const { return commits_.size(); }

private:
    void run() override;
    void on_answer(StoreRequest& request) override;
    void write(Commit& commit);
    bool publish(Commit& commit);
    void flush();
    void finish(std::size_t count, const message::Flushed& outcome);

    Journal& journal_;
    Context& context_;
    Job* client_;
    Publisher publisher_;
    std::pmr::list<Commit> commits_;
    // Of those, from the front.
    std::size_t published_ = 0;
    std::size_t flushing_ = 0;
    std::uint32_t offset_ = 0; // In the next batch to publish.
    Time flushes_at_{};
    std::uint64_t finished_ = 0;
    // The commits whose frames were last lost.
    std::pair<std::uint64_t, std::uint64_t> failed_{};
    message::Flushed failure_{};
};

} // namespace trunkline::dataplane
