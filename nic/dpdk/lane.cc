#include "nic/dpdk/lane.hh"

#include "nic/dpdk/worker_queue.hh"

namespace trunkline::nic::dpdk {

Lane::Lane(WorkerQueue& queue, const reliable::Settings& settings, std::uint16_t local_port,
           reliable::Counters& counters)
    : Scheduled(settings.local_id), queue_(queue), local_port_(local_port),
      connection_(settings, counters) {}

void Lane::start(Waker& waker) {
    waker_ = &waker;
    if (queue_.is_parked()) {
        abort("the DPDK device is out of service");
    } else if (queue_.join(*this)) {
        state_ = State::open;
    } else {
        close();
    }
}

void Lane::close() {
    const State before = std::exchange(state_, State::closed);
    if (before == State::closed) {
        return;
    }
    if (before == State::open) {
        queue_.leave(*this);
    } else {
        connection_.close();
    }
    if (waker_ != nullptr) {
        wake();
    }
}

void Lane::abort(std::string_view reason) {
    connection_.end_with_reset(reason);
    close();
}

std::size_t Lane::read(MutableBytes into) {
    const std::size_t bytes = connection_.read(into);
    if (bytes != 0) {
        line_up(); // The window has opened.
    }
    return bytes;
}

void Lane::write(Bytes bytes) {
    connection_.write(bytes);
    line_up();
}

void Lane::lend(Bytes bytes, const BufferRef& owner) {
    connection_.lend(bytes, owner);
    line_up();
}

void Lane::flush() {
    connection_.flush();
    line_up();
}

void Lane::line_up() {
    if (state_ == State::open) {
        queue_.line_up(*this);
    }
}

} // namespace trunkline::nic::dpdk
