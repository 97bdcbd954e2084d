#pragma once

#include "base/memory/own_lines.hh"
#include "dataplane/runtime/messages.hh"
#include "dataplane/spool/store_queues.hh"

#include <functional>
#include <memory_resource>

namespace trunkline::dataplane {

/// The channels between workers: one for each ordered pair.
class WorkerQueues {
public:
    /// `wake` ends a worker's sleep, and is called from other workers.
    WorkerQueues(unsigned workers, std::function<void(unsigned worker)> wake);
    ~WorkerQueues();

    /// Messages on their way to a worker. Any thread may ask.
    std::size_t depth(unsigned worker) const;

    /// How full each worker's pools are, in percent. Subscribers hold buffers of any worker's.
    void set_fullness(unsigned worker, unsigned percent);
    unsigned highest_fullness() const;

    StoreQueues& store() { return store_; }
    void wake(unsigned worker) const { wake_(worker); }

private:
    friend class Mailbox;
    struct Pair;

    Pair& between(unsigned from, unsigned to) const;

    unsigned workers_;
    std::function<void(unsigned)> wake_;
    std::unique_ptr<Pair[]> pairs_;
    StoreQueues store_{workers_};
};

class MessageHandler {
public:
    virtual void handle(unsigned from, Message&& message) = 0;

protected:
    ~MessageHandler() = default;
};

/// One worker's end of the workers' queues.
///
/// A buffer in a message is lent, not copied. The borrower counts references on a stand-in of its
/// own and sends the buffer home when the last is gone, so no count is shared between cores.
class Mailbox final : private BufferOwner {
public:
    Mailbox(WorkerQueues& worker_queues, unsigned worker, MessageHandler& handler,
            std::pmr::memory_resource* memory);
    ~Mailbox();

    /// A message to this worker is handled before post() returns.
    void post(unsigned to, Message&& message);

    /// For messages that nothing else bounds: true if `to` has fallen too far behind for more.
    bool is_congested(unsigned to) const;

    /// Handles some of what has come. Returns how much.
    std::size_t receive();

    /// Wakes the workers that have new messages. Returns true if some still wait for room.
    bool flush();

    WorkerQueues& worker_queues() const { return queues_; }
    bool has_messages() const { return queues_.depth(worker_) > 0; }

    /// Discards what waits and what is posted from now on. All workers have stopped.
    void close();

private:
    struct Outbound;
    struct Loan;

    void borrow(unsigned lender, BufferRef& buffer);
    void borrow_buffers(unsigned lender, Message& message);
    void reclaim(Buffer& buffer) override;

    WorkerQueues& queues_;
    unsigned worker_;
    MessageHandler& handler_;
    std::pmr::polymorphic_allocator<> allocator_;
    OwnLinesVector<Outbound> outbound_;
    bool closed_ = false;
};

} // namespace trunkline::dataplane
