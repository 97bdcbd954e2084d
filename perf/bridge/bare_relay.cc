#include "perf/bridge/bridge.hh"

#include "perf/rig/bare_link.hh"

#include <cstdio>
#include <fstream>

namespace trunkline::perf {
namespace {

/// One end of one of the two links.
class BareEnd {
public:
    BareEnd(const Rig& rig, End end, const std::string& transport, Descriptor socket)
        : is_polled_(transport == "dpdk"),
          link_(open_bare_link(rig, end, transport, std::move(socket), 1500, [this] { spin(); })) {}

    Bytes read(MutableBytes into) {
        std::size_t count = 0;
        while ((count = link_->read(into)) == 0) {
            is_polled_ ? spin() : link_->wait_for_input();
        }
        return into.first(count);
    }

    void write(Bytes bytes) { link_->write(bytes); }

    Duration spun() const { return spun_; }

private:
    /// Long enough that the empty polls in between, which count as work, come to little.
    void spin() {
        const Time start = Clock::now();
        while (Clock::now() - start < std::chrono::microseconds(20)) {
            ::sched_yield();
        }
        spun_ += Clock::now() - start;
    }

    Duration spun_{};
    bool is_polled_;
    std::unique_ptr<BareLink> link_;
};

/// Seconds on a core, and seconds waiting for one.
std::pair<double, double> scheduled_seconds() {
    double running_ns = 0;
    double waiting_ns = 0;
    ::sched_yield(); // Brings the figures up to date.
    std::ifstream("/proc/thread-self/schedstat") >> running_ns >> waiting_ns;
    return {running_ns / 1e9, waiting_ns / 1e9};
}

void relay_and_report(BareEnd& in, BareEnd& out, Duration duration) {
    std::vector<std::byte> block(block_bytes);
    const auto relay_for = [&](Duration time) {
        std::size_t total = 0;
        for (const Time end = Clock::now() + time; Clock::now() < end;) {
            const Bytes bytes = in.read(block);
            out.write(bytes);
            total += bytes.size();
        }
        return total;
    };
    relay_for(std::chrono::milliseconds(500));
    const Duration spun_before = in.spun() + out.spun();
    const auto before = scheduled_seconds();
    const std::size_t bytes = relay_for(duration);
    const auto after = scheduled_seconds();
    std::printf("{\"bytes\": %zu, \"cpu_s\": %f, \"queued_s\": %f, \"spin_s\": %f}\n", bytes,
                after.first - before.first, after.second - before.second,
                Seconds(in.spun() + out.spun() - spun_before).count());
    std::fflush(stdout);
}

} // namespace

void run_bare_relay(const std::string& in, const std::string& out, Duration duration) {
    if (in == "dpdk" && out == "dpdk") {
        throw std::runtime_error("a gateway has one port for lanes, so one side must be uring");
    }
    Rig rig;
    std::array<Descriptor, 2> first = loopback_pair(rig.port());
    std::array<Descriptor, 2> second = loopback_pair(rig.port());
    std::vector<std::byte> block(block_bytes);
    rig.spawn([&] {
        Rig::pin_to_core_of(End::source);
        for (BareEnd source(rig, End::source, in, std::move(first[0]));;) {
            source.write(block);
        }
    });
    rig.spawn([&] {
        Rig::pin_to_core_of(End::source); // The other core is for the relay alone.
        for (BareEnd sink(rig, End::sink, out, std::move(second[1]));;) {
            sink.read(block);
        }
    });
    rig.spawn([&] {
        Rig::pin_to_core_of(End::sink);
        BareEnd from(rig, End::sink, in, std::move(first[1]));
        BareEnd to(rig, End::source, out, std::move(second[0]));
        relay_and_report(from, to, duration);
        rig.board().is_flushed = true;
        ::pause();
    });
    rig.wait([&] { return rig.board().is_flushed.load(); }, duration);
    rig.require([&] { return rig.board().is_flushed.load(); }, "the relay's report");
}

} // namespace trunkline::perf
