#include "nic/dpdk/memif_keeper.hh"

#include "nic/dpdk/eal.hh"
#include "nic/dpdk/memif_regions.hh"

#include <rte_alarm.h>
#include <rte_ethdev.h>

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <stdexcept>

namespace trunkline::nic::dpdk {
namespace {

constexpr std::uint64_t driver_turn_us = 1'000;
constexpr std::uint64_t link_down_turn_us = 20'000;
constexpr int blind_wait_ms = 100;

bool is_connected(std::uint16_t port_id) {
    rte_eth_link link{};
    return rte_eth_link_get_nowait(port_id, &link) == 0 && link.link_status == RTE_ETH_LINK_UP;
}

} // namespace

MemifKeeper::MemifKeeper(bool shares_thread)
    : shares_thread_(shares_thread), wake_event_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (!wake_event_ || rte_eal_alarm_set(driver_turn_us, on_alarm, this) != 0) {
        throw std::runtime_error("cannot watch the memif port: out of descriptors or memory");
    }
}

void MemifKeeper::add(Memif memif) {
    const std::lock_guard lock(added_mutex_);
    added_.push_back(std::move(memif));
    ::eventfd_write(wake_event_.get(), 1);
}

void MemifKeeper::stop() {
    if (!is_stopping_.exchange(true)) {
        ::eventfd_write(wake_event_.get(), 1);
        has_stopped_.acquire();
    }
}

void MemifKeeper::on_alarm(void* self) {
    auto& keeper = *static_cast<MemifKeeper*>(self);
    eventfd_t wakes = 0;
    ::eventfd_read(keeper.wake_event_.get(), &wakes);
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
    {
        const std::lock_guard lock(added_mutex_);
        std::ranges::move(std::exchange(added_, {}), std::back_inserter(memifs_));
    }
    bool is_any_up = false;
    for (Memif& memif : memifs_) {
        memif.link.set(admits(memif));
        if (memif.link.is_up()) {
            memif.gate.open(memif.queues);
            is_any_up = true;
        }
    }
    // Dialling needs no turn of the driver's, so a port without a peer does not stall the other.
    // But a refusal does need one, so dials are spaced while any is up.
    do {
        if (const Time now = Clock::now(); !is_any_up || now >= next_redial_) {
            next_redial_ = now + std::chrono::milliseconds(blind_wait_ms);
            redial_those_down();
        }
    } while (is_any_up && !wait_for_news());
    for (const Memif& memif : memifs_) {
        memif.gate.close();
    }
    rte_eal_alarm_set(is_any_up ? driver_turn_us : link_down_turn_us, on_alarm, this);
}

/// The driver refuses a client that has more queues than the server. With one that has fewer, it
/// would lay the server's other queues over the first ring. It does not tell how many rings it was
/// given, nor which shared memory is whose, so each connected port needs a region of its size.
bool MemifKeeper::admits(Memif& memif) const {
    const bool was_refused = std::exchange(memif.is_refused, false);
    if (!is_connected(memif.port_id)) {
        return false;
    }
    if (!memif.socket.is_server() || memif.queues == 1) {
        return true;
    }
    const auto is_alike = [&](const Memif& other) {
        return other.queues == memif.queues && !other.is_refused &&
               (&other == &memif || other.link.is_up());
    };
    const std::optional<std::vector<unsigned>> rings = rings_in_memif_regions();
    if (!rings) {
        return memif.link.is_up();
    }
    memif.is_refused =
        std::ranges::count(*rings, 2 * memif.queues) < std::ranges::count_if(memifs_, is_alike);
    if (memif.is_refused && !was_refused) {
        rte_log(RTE_LOG_ERR, RTE_LOGTYPE_USER1,
                "refused a memif client that has fewer than this port's %u queues; give both ends "
                "the same number\n",
                memif.queues);
    }
    return !memif.is_refused;
}

// A dial that is still open is left to finish, however long that takes: hanging up on a server that
// has yet to accept crashes it.
void MemifKeeper::redial_those_down() {
    const QuietAttempt quiet;
    for (Memif& memif : memifs_) {
        const bool is_due =
            !memif.is_started || (!memif.link.is_up() && !memif.socket.is_server() &&
                                  memif.socket.descriptors().empty());
        if (is_due) {
            if (memif.is_started) {
                rte_eth_dev_stop(memif.port_id);
            }
            memif.is_started = rte_eth_dev_start(memif.port_id) == 0;
        }
    }
}

/// Returns whether the driver should have a turn; otherwise it is time to dial again.
bool MemifKeeper::wait_for_news() const {
    std::vector<pollfd> watched{{.fd = wake_event_.get(), .events = POLLIN}};
    bool is_blind = shares_thread_;
    bool must_redial = false;
    for (const Memif& memif : memifs_) {
        const std::vector<int> descriptors = memif.socket.descriptors();
        for (const int fd : descriptors) {
            watched.push_back({.fd = fd, .events = POLLIN});
        }
        // Listing descriptors takes one, which a process at its limit does not have.
        is_blind |= descriptors.empty() && memif.link.is_up();
        must_redial |= descriptors.empty() || !memif.is_started;
    }
    const int timeout_ms = is_blind || must_redial ? blind_wait_ms : -1;
    return ::poll(watched.data(), watched.size(), timeout_ms) != 0 || is_blind;
}

} // namespace trunkline::nic::dpdk
