#pragma once

#include "dataplane/runtime/batch.hh"
#include "dataplane/runtime/job.hh"
#include "dataplane/runtime/messages.hh"
#include "dataplane/spool/store_queues.hh"

namespace trunkline::dataplane {

template <typename T>
class Sender;
class StoreUser;

/// A request that the store has, with all that it points to.
struct StoreRequest : storage::Request {
    Batch batch;
    std::pmr::vector<storage::Extent> extents;
    std::pmr::vector<std::byte> gap;
    std::pmr::vector<storage::Settlement> settlements;
    StoreUser* user = nullptr; // While `for_user` is linked.
    ListHook for_user;
    ListHook for_link;

    bool is_append() const { return std::holds_alternative<storage::request::Append>(body); }
};

/// One that is destroyed gets no more answers. Its requests are still carried out.
class StoreUser {
public:
    virtual void on_answer(StoreRequest& request) = 0;

protected:
    ~StoreUser() = default;

    bool awaits_answers() const { return !requests_.empty(); }

private:
    friend class StoreLink;

    IntrusiveList<StoreRequest, &StoreRequest::for_user> requests_;
};

/// One worker's end of the queues to the store's thread. Each user bounds what it has under way.
class StoreLink {
public:
    using Append = storage::request::Append;

    StoreLink(StoreQueues& queues, unsigned worker, std::pmr::memory_resource* memory);
    StoreLink(const StoreLink&) = delete;
    StoreLink& operator=(const StoreLink&) = delete;
    ~StoreLink();

    /// `user` may be null.
    void send(StoreUser* user, storage::HolderId holder, const storage::Request::Body& body,
              const storage::Page* spent = nullptr);
    /// The picked frames, from `offset` on.
    void append(StoreUser& user, storage::HolderId holder, Append append, const Batch& batch,
                const Picks& picks, std::uint32_t offset = 0);
    void append(StoreUser& user, storage::HolderId holder, const Append& append,
                const Batch& batch);
    void append_gap(StoreUser* user, storage::HolderId holder, Append append, Bytes gap);
    /// As a subscription's holder keeps it.
    void append_gap(StoreUser* user, storage::HolderId holder, const Append& append,
                    const Gap& gap);
    static Gap parse_gap(Bytes bytes);

    /// Handles what has come. Returns how much.
    std::size_t receive();
    /// Wakes the store if it has new requests. Returns true if some still wait for room.
    bool flush();
    bool has_answers() const;

    /// True while appends wait for a disk that is full or fails.
    bool is_failing() const { return queues_.is_failing.load(std::memory_order_relaxed); }
    /// A number that no other call gives, on any worker.
    std::uint64_t new_token() { return ++last_token_; }

private:
    StoreRequest& make(StoreUser* user, storage::HolderId holder);
    void post(StoreRequest& request, const storage::Request::Body& body);

    StoreQueues& queues_;
    unsigned worker_;
    std::pmr::polymorphic_allocator<> allocator_;
    std::unique_ptr<Sender<storage::Request*>> sender_;
    IntrusiveList<StoreRequest, &StoreRequest::for_link> requests_;
    std::uint64_t last_token_;
};

} // namespace trunkline::dataplane
