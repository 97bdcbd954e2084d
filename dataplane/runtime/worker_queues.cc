#include "dataplane/runtime/worker_queues.hh"

#include "base/memory/sanitizers.hh"
#include "dataplane/runtime/channel.hh"

namespace trunkline::dataplane {
namespace {

constexpr std::size_t messages_per_poll_max = 64;
constexpr std::size_t backlog_max = 16384;

} // namespace

struct alignas(cache_line_bytes) WorkerQueues::Pair {
    std::optional<Channel<Message>> channel; // None from a worker to itself.
    Counter fullness;                        // Only there.
};

struct Mailbox::Outbound {
    std::optional<Sender<Message>> sender;
};

struct Mailbox::Loan : Buffer {
    unsigned lender;
    Buffer* original; // Set on the last stand-in of a chain, which is the last to go.
};

WorkerQueues::WorkerQueues(unsigned workers, std::function<void(unsigned)> wake)
    : workers_(workers), wake_(std::move(wake)),
      pairs_(std::make_unique<Pair[]>(workers * workers)) {
    for (unsigned from = 0; from < workers; ++from) {
        for (unsigned to = 0; to < workers; ++to) {
            if (from != to) {
                between(from, to).channel.emplace();
            }
        }
    }
}

WorkerQueues::~WorkerQueues() = default;

WorkerQueues::Pair& WorkerQueues::between(unsigned from, unsigned to) const {
    return pairs_[to * workers_ + from];
}

std::size_t WorkerQueues::depth(unsigned worker) const {
    std::size_t total = 0;
    for (unsigned from = 0; from < workers_; ++from) {
        total += from == worker ? 0 : between(from, worker).channel->depth();
    }
    return total;
}

void WorkerQueues::set_fullness(unsigned worker, unsigned percent) {
    if (Counter& fullness = between(worker, worker).fullness; fullness.get() != percent) {
        fullness.set(percent);
    }
}

unsigned WorkerQueues::highest_fullness() const {
    std::uint64_t highest = 0;
    for (unsigned worker = 0; worker < workers_; ++worker) {
        highest = std::max(highest, between(worker, worker).fullness.get());
    }
    return static_cast<unsigned>(highest);
}

Mailbox::Mailbox(WorkerQueues& worker_queues, unsigned worker, MessageHandler& handler,
                 std::pmr::memory_resource* memory)
    : queues_(worker_queues), worker_(worker), handler_(handler), allocator_(memory),
      outbound_(worker_queues.workers_) {
    for (unsigned to = 0; to < outbound_.size(); ++to) {
        if (to != worker) {
            outbound_[to].sender.emplace(*worker_queues.between(worker, to).channel, memory);
        }
    }
}

Mailbox::~Mailbox() = default;

void Mailbox::post(unsigned to, Message&& message) {
    if (closed_) {
        return;
    }
    if (to == worker_) {
        handler_.handle(worker_, std::move(message));
    } else {
        outbound_[to].sender->send(std::move(message));
    }
}

bool Mailbox::is_congested(unsigned to) const {
    return to != worker_ && outbound_[to].sender->backlog() >= backlog_max;
}

std::size_t Mailbox::receive() {
    std::size_t handled = 0;
    for (unsigned from = 0; from < outbound_.size(); ++from) {
        auto& channel = queues_.between(from, worker_).channel;
        Message message;
        for (std::size_t i = 0; channel && i < messages_per_poll_max && channel->try_pop(message);
             ++i) {
            borrow_buffers(from, message);
            handler_.handle(from, std::exchange(message, {}));
            ++handled;
        }
    }
    return handled;
}

bool Mailbox::flush() {
    bool has_backlog = false;
    for (unsigned to = 0; to < outbound_.size(); ++to) {
        if (auto& sender = outbound_[to].sender) {
            if (sender->flush()) {
                queues_.wake_(to);
            }
            has_backlog |= sender->backlog() > 0;
        }
    }
    return has_backlog;
}

void Mailbox::close() {
    closed_ = true;
    for (unsigned to = 0; to < outbound_.size(); ++to) {
        outbound_[to].sender.reset();
        queues_.between(worker_, to).channel.reset();
    }
}

void Mailbox::borrow_buffers(unsigned lender, Message& message) {
    wire::Bundle* bundle = nullptr;
    if (auto* publish = std::get_if<message::Publish>(&message)) {
        borrow(lender, publish->batch.buffer);
    } else if (auto* deliver = std::get_if<message::Deliver>(&message)) {
        if (auto* batch = std::get_if<Batch>(&deliver->item)) {
            borrow(lender, batch->buffer);
        } else {
            borrow(lender, std::get<Missing>(deliver->item).losses);
        }
    } else if (auto* dealings = std::get_if<message::Dealings>(&message)) {
        borrow(lender, dealings->batch.buffer);
    } else if (auto* transmit = std::get_if<message::Transmit>(&message)) {
        bundle = &transmit->bundle;
    } else if (auto* arrived = std::get_if<message::Arrived>(&message)) {
        bundle = &arrived->bundle;
    }
    if (bundle != nullptr) {
        borrow(lender, bundle->header);
        borrow(lender, bundle->payload.buffer);
    }
}

void Mailbox::borrow(unsigned lender, BufferRef& buffer) {
    Buffer* const original = buffer.detach();
    // If it is itself a stand-in, close() leaves it to go with the rest of its pool.
    sanitizers::allow_at_exit(original);
    BufferRef* link = &buffer;
    for (const Buffer* part = original; part != nullptr; part = part->next.get()) {
        *link = allocator_.new_object<Loan>(Loan{
            {.data = part->data, .size = part->size, .capacity = part->capacity, .owner = this},
            lender,
            part->next ? nullptr : original});
        link = &(*link)->next;
    }
}

void Mailbox::reclaim(Buffer& buffer) {
    auto* loan = static_cast<Loan*>(&buffer);
    if (loan->original != nullptr) {
        post(loan->lender, message::Returned{loan->original});
    }
    allocator_.delete_object(loan);
}

} // namespace trunkline::dataplane
