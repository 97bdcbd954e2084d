#include "nic/dpdk/memif_keeper.hh"

#include "nic/dpdk/eal.hh"

#include <rte_alarm.h>
#include <rte_ethdev.h>

#include <poll.h>
#include <sys/eventfd.h>

#include <stdexcept>

namespace trunkline::nic::dpdk {
namespace {

constexpr std::uint64_t driver_turn_us = 1'000;
constexpr std::uint64_t link_down_turn_us = 20'000;
constexpr int blind_wait_ms = 100;

} // namespace

MemifKeeper::MemifKeeper(std::uint16_t port_id, MemifSocket socket, Gate& gate, LinkState& link)
    : port_id_(port_id), socket_(std::move(socket)), gate_(gate), link_(link),
      stop_event_(::eventfd(0, EFD_CLOEXEC)) {
    if (!stop_event_ || rte_eal_alarm_set(1, on_alarm, this) != 0) {
        throw std::runtime_error("cannot watch the memif port: out of descriptors or memory");
    }
}

MemifKeeper::~MemifKeeper() {
    is_stopping_ = true;
    ::eventfd_write(stop_event_.get(), 1);
    has_stopped_.acquire();
}

void MemifKeeper::on_alarm(void* self) {
    auto& keeper = *static_cast<MemifKeeper*>(self);
    if (!keeper.is_stopping_) {
        keeper.take_turn();
        return;
    }
    keeper.has_stopped_.release();
    for (;;) {
        ::pause();
    }
}

void MemifKeeper::take_turn() {
    const bool is_up = is_connected();
    link_.set(is_up);
    if (is_up) {
        gate_.open();
        wait_for_news();
        gate_.close();
    } else if (!is_started_ || (!socket_.is_server() && socket_.descriptors().empty())) {
        // A dial that is still open is left to finish, however long that takes: hanging up on a
        // server that has yet to accept crashes it.
        redial();
    }
    rte_eal_alarm_set(is_up ? driver_turn_us : link_down_turn_us, on_alarm, this);
}

bool MemifKeeper::is_connected() const {
    rte_eth_link link{};
    return rte_eth_link_get_nowait(port_id_, &link) == 0 && link.link_status == RTE_ETH_LINK_UP;
}

void MemifKeeper::wait_for_news() const {
    std::vector<pollfd> watched{{.fd = stop_event_.get(), .events = POLLIN}};
    for (const int fd : socket_.descriptors()) {
        watched.push_back({.fd = fd, .events = POLLIN});
    }
    // Listing descriptors takes one, which a process at its limit does not have.
    ::poll(watched.data(), watched.size(), watched.size() > 1 ? -1 : blind_wait_ms);
}

void MemifKeeper::redial() {
    const QuietAttempt quiet;
    if (is_started_) {
        rte_eth_dev_stop(port_id_);
    }
    is_started_ = rte_eth_dev_start(port_id_) == 0;
}

} // namespace trunkline::nic::dpdk
