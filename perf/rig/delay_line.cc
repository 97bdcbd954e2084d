#include "perf/rig/delay_line.hh"

#include "base/bytes.hh"
#include "base/os/descriptor.hh"
#include "base/time.hh"

#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <netinet/in.h>
#include <poll.h>

#include <algorithm>
#include <deque>
#include <iostream>
#include <random>
#include <system_error>

namespace trunkline::perf {
namespace {

using namespace std::chrono_literals;

Descriptor open_interface(const std::string& name) {
    Descriptor socket(::socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK, 0));
    const sockaddr_ll address{AF_PACKET, htons(ETH_P_ALL),
                              static_cast<int>(::if_nametoindex(name.c_str()))};
    const int buffer_bytes = 64 * mib;
    if (!socket || address.sll_ifindex == 0 ||
        !set_option(socket.get(), SOL_SOCKET, SO_RCVBUFFORCE, buffer_bytes) ||
        ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
        throw std::system_error(errno, std::generic_category(), "cannot open " + name);
    }
    return socket;
}

class OneWay {
public:
    OneWay(int from, int to, const DelayLineOptions& options, unsigned seed)
        : from_(from), to_(to), random_(seed), is_lost_(options.loss),
          delay_(std::chrono::duration_cast<Duration>(
              std::chrono::duration<double, std::milli>(options.delay_ms))) {}

    void take_in() {
        std::array<char, ETH_FRAME_LEN + 1> packet;
        for (ssize_t size = 0; (size = ::recv(from_, packet.data(), packet.size(), 0)) > 0;) {
            if (size > ETH_FRAME_LEN) {
                throw std::runtime_error("a packet is too long: turn segmentation offloads off");
            }
            if (!is_lost_(random_)) {
                line_.emplace_back(Clock::now() + delay_, std::string(packet.data(), size));
            }
        }
        tpacket_stats stats{};
        socklen_t stats_size = sizeof stats;
        ::getsockopt(from_, SOL_PACKET, PACKET_STATISTICS, &stats, &stats_size);
        if (stats.tp_drops > 0) {
            throw std::runtime_error("the delay line fell behind, and lost packets");
        }
    }

    void give_out() {
        for (; next_due() <= Clock::now(); line_.pop_front()) {
            const std::string& packet = line_.front().second;
            require_success(::send(to_, packet.data(), packet.size(), 0) >= 0,
                            "cannot pass a packet on");
        }
    }

    Time next_due() const { return line_.empty() ? never : line_.front().first; }

private:
    int from_;
    int to_;
    std::mt19937 random_;
    std::bernoulli_distribution is_lost_;
    Duration delay_;
    std::deque<std::pair<Time, std::string>> line_;
};

} // namespace

void run_delay_line(const DelayLineOptions& options) {
    const Descriptor a = open_interface(options.interfaces[0]);
    const Descriptor b = open_interface(options.interfaces[1]);
    std::array ways{OneWay(a.get(), b.get(), options, 2 * options.seed),
                    OneWay(b.get(), a.get(), options, 2 * options.seed + 1)};
    std::array<pollfd, 2> inputs{{{a.get(), POLLIN}, {b.get(), POLLIN}}};
    std::cerr << "joined\n";
    while (true) {
        const Time due = std::min(ways[0].next_due(), ways[1].next_due());
        const timespec limit{0, std::clamp<Duration>(due - Clock::now(), 0ms, 100ms) / 1ns};
        ::ppoll(inputs.data(), inputs.size(), &limit, nullptr);
        for (std::size_t i = 0; i < ways.size(); ++i) {
            if (inputs[i].revents != 0) {
                ways[i].take_in();
            }
            ways[i].give_out();
        }
    }
}

} // namespace trunkline::perf
