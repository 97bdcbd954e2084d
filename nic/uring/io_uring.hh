#pragma once

#include "base/bytes.hh"
#include "base/os/descriptor.hh"
#include "base/time.hh"

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

struct io_uring_sqe;

namespace trunkline::nic::uring {

/// The page in front of provided buffers, in which the kernel finds them.
inline constexpr std::size_t buffer_list_bytes = 4 * kib;

/// A request in the kernel. It must stay where it is until its last completion.
class Operation {
public:
    virtual void complete(int result, std::uint32_t flags) = 0;

protected:
    ~Operation() = default;
};

/// One worker's io_uring. Requests gather during a poll and enter the kernel in one call.
class IoUring final : private Operation {
public:
    /// Throws std::runtime_error, with the remedy, if the kernel refuses.
    IoUring();
    ~IoUring();

    /// Makes the calling thread the only one that may submit.
    void enter_thread();

    /// Hands the gathered requests to the kernel and runs completions. It makes no system call if
    /// there is nothing to do. Returns the number of completions.
    std::size_t poll();

    /// Returns after `limit`, or sooner on a completion or an interrupt().
    void sleep(Duration limit);

    /// Any thread may call it.
    void interrupt() const;

    /// The next request, to be prepared by the caller. `operation` may be null.
    io_uring_sqe& request(Operation* operation);

    /// Makes sure that the next `count` requests enter the kernel together, as linked ones must.
    void reserve(std::size_t count);

    /// Registers a list of provided buffers. Returns its group, or nothing with errno set.
    std::optional<std::uint16_t> add_buffer_group(void* buffer_list, unsigned entries);
    void remove_buffer_group(std::uint16_t group);
    static std::string_view why_no_buffer_group(int error);
    static void provide(void* buffer_list, unsigned entries, MutableBytes buffer, std::uint16_t id);

private:
    struct Queues;

    void watch_interrupts();
    void complete(int result, std::uint32_t flags) override;

    std::unique_ptr<Queues> queues_;
    Descriptor interrupts_;
    std::vector<std::uint16_t> free_groups_;
};

} // namespace trunkline::nic::uring
