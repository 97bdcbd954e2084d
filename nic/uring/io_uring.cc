#include "nic/uring/io_uring.hh"

#include <liburing.h>
#include <sys/eventfd.h>
#include <sys/poll.h>

#include <cstring>
#include <numeric>
#include <stdexcept>
#include <string>

namespace trunkline::nic::uring {
namespace {

constexpr unsigned submission_entries = 256;
constexpr unsigned completion_entries = 4096;

std::string remedy_for(int error) {
    switch (error) {
    case EPERM:
        return "set the sysctl kernel.io_uring_disabled to 0, or allow io_uring in the "
               "container's seccomp profile";
    case ENOSYS:
        return "allow io_uring in the container's seccomp profile, or use a kernel that is built "
               "with it";
    case ENOMEM:
        return "raise the locked-memory limit (ulimit -l)";
    default:
        return "Trunkline needs Linux 6.1 or later";
    }
}

} // namespace

struct alignas(cache_line_bytes) IoUring::Queues : io_uring {};

IoUring::IoUring()
    : queues_(std::make_unique<Queues>()), interrupts_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      free_groups_(UINT16_MAX) {
    std::iota(free_groups_.begin(), free_groups_.end(), 0);

    // The kernel does its share of the work only when we enter it, and sets a flag when it has
    // some. So it never interrupts the worker, and an empty poll costs two loads.
    io_uring_params parameters{};
    parameters.flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN |
                       IORING_SETUP_TASKRUN_FLAG | IORING_SETUP_SUBMIT_ALL | IORING_SETUP_CQSIZE |
                       IORING_SETUP_R_DISABLED;
    parameters.cq_entries = completion_entries;
    const int error =
        interrupts_ ? -io_uring_queue_init_params(submission_entries, queues_.get(), &parameters)
                    : errno;
    if (error != 0) {
        throw std::runtime_error(std::string("cannot set up io_uring (") + std::strerror(error) +
                                 "): " + remedy_for(error));
    }
}

IoUring::~IoUring() {
    io_uring_queue_exit(queues_.get());
}

void IoUring::enter_thread() {
    io_uring_register(queues_->ring_fd, IORING_REGISTER_ENABLE_RINGS, nullptr, 0);
    watch_interrupts();
}

std::size_t IoUring::poll() {
    io_uring* ring = queues_.get();
    const bool kernel_has_work =
        (IO_URING_READ_ONCE(*ring->sq.kflags) & (IORING_SQ_TASKRUN | IORING_SQ_CQ_OVERFLOW)) != 0;
    if (kernel_has_work || io_uring_sq_ready(ring) > 0) {
        io_uring_submit_and_get_events(ring);
    }
    const unsigned ready = io_uring_cq_ready(ring);
    for (unsigned i = 0; i < ready; ++i) {
        const io_uring_cqe completion = ring->cq.cqes[*ring->cq.khead & ring->cq.ring_mask];
        io_uring_cq_advance(ring, 1);
        if (auto* operation = static_cast<Operation*>(io_uring_cqe_get_data(&completion))) {
            operation->complete(completion.res, completion.flags);
        }
    }
    return ready;
}

void IoUring::sleep(Duration limit) {
    const auto seconds = std::chrono::floor<std::chrono::seconds>(limit);
    __kernel_timespec timeout{seconds.count(), std::chrono::nanoseconds(limit - seconds).count()};
    io_uring_cqe* first = nullptr;
    io_uring_submit_and_wait_timeout(queues_.get(), &first, 1, &timeout, nullptr);
}

void IoUring::interrupt() const {
    ::eventfd_write(interrupts_.get(), 1);
}

io_uring_sqe& IoUring::request(Operation* operation) {
    io_uring_sqe* request = io_uring_get_sqe(queues_.get());
    while (request == nullptr) {
        io_uring_submit(queues_.get());
        request = io_uring_get_sqe(queues_.get());
    }
    io_uring_sqe_set_data(request, operation);
    return *request;
}

void IoUring::reserve(std::size_t count) {
    if (io_uring_sq_space_left(queues_.get()) < count) {
        io_uring_submit(queues_.get());
    }
}

std::optional<std::uint16_t> IoUring::add_buffer_group(void* buffer_list, unsigned entries) {
    if (free_groups_.empty()) {
        errno = EMFILE;
        return std::nullopt;
    }
    io_uring_buf_reg registration{};
    registration.ring_addr = reinterpret_cast<std::uintptr_t>(buffer_list);
    registration.ring_entries = entries;
    registration.bgid = free_groups_.back();
    if (const int result = io_uring_register_buf_ring(queues_.get(), &registration, 0);
        result < 0) {
        errno = -result;
        return std::nullopt;
    }
    free_groups_.pop_back();
    return registration.bgid;
}

void IoUring::remove_buffer_group(std::uint16_t group) {
    io_uring_unregister_buf_ring(queues_.get(), group);
    free_groups_.push_back(group);
}

std::string_view IoUring::why_no_buffer_group(int error) {
    return error == ENOMEM ? "io_uring is out of locked memory: raise ulimit -l"
                           : ::strerrordesc_np(error);
}

void IoUring::provide(void* buffer_list, unsigned entries, MutableBytes buffer, std::uint16_t id) {
    auto* const ring = static_cast<io_uring_buf_ring*>(buffer_list);
    io_uring_buf_ring_add(ring, buffer.data(), buffer.size(), id, io_uring_buf_ring_mask(entries),
                          0);
    io_uring_buf_ring_advance(ring, 1);
}

// A multishot poll fires on every write, so the counter never has to be read.
void IoUring::watch_interrupts() {
    io_uring_prep_poll_multishot(&request(this), interrupts_.get(), POLLIN);
}

void IoUring::complete(int /*result*/, std::uint32_t flags) {
    if ((flags & IORING_CQE_F_MORE) == 0) {
        watch_interrupts();
    }
}

} // namespace trunkline::nic::uring
