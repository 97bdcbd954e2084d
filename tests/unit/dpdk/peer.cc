// One end of a DPDK link for tests, since a process can start DPDK only once.
//
// Its argument is a JSON object of settings. It answers each JSON command on standard input with
// one line of status, and ends with its input.

#include "nic/dpdk/port.hh"
#include "nic/dpdk/raw_port.hh"
#include "tests/unit/dpdk/addresses.hh"
#include "tests/unit/reliable/keys.hh"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <iostream>
#include <list>
#include <thread>

namespace trunkline::nic::dpdk {
namespace {

using namespace std::chrono_literals;
using Json = nlohmann::json;

constexpr std::size_t chunk_bytes = 16 * kib;

/// The test stream from `offset`. Its period is prime, so a misplaced packet does not match.
Bytes pattern_at(std::uint64_t offset, std::size_t size) {
    constexpr std::size_t period = 65'521;
    static const auto pattern = [] {
        std::vector<std::byte> bytes(period + chunk_bytes);
        for (std::size_t i = 0; i < bytes.size(); ++i) {
            bytes[i] = static_cast<std::byte>((i % period) * (i % period) * 2'654'435'761U >> 24);
        }
        return bytes;
    }();
    return Bytes(pattern).subspan(offset % period, std::min(size, chunk_bytes));
}

struct Tally {
    std::atomic<std::uint64_t> bytes_read{0};
    std::atomic<std::uint64_t> corrupt{0};
    std::atomic<std::uint64_t> lanes_open{0};
    std::atomic<std::uint64_t> lanes_ended{0};

    void check(Bytes bytes, std::uint64_t offset) {
        corrupt += text_of(bytes) == text_of(pattern_at(offset, bytes.size())) ? 0 : 1;
        bytes_read += bytes.size();
    }
} tally;

/// Writes the pattern and checks what it reads, and does so only when it has been woken.
struct Transfer final : Waker {
    void wake() override { is_woken = true; }

    void run() {
        std::array<std::byte, chunk_bytes> buffer;
        while (const std::size_t size = stream->read(buffer)) {
            tally.check(Bytes(buffer).first(size), std::exchange(read, read + size));
        }
        if (!has_ended && !stream->end_reason().empty()) {
            has_ended = true;
            ++tally.lanes_ended;
        }
        while (!has_ended && written < to_write && stream->writable() != 0) {
            const Bytes bytes =
                pattern_at(written, std::min(to_write - written, stream->writable()));
            stream->write(bytes);
            written += bytes.size();
        }
        stream->flush();
    }

    std::unique_ptr<Stream> stream;
    std::uint64_t to_write = 0;
    std::uint64_t written = 0;
    std::uint64_t read = 0;
    bool is_woken = true;
    bool has_ended = false;
};

class Worker {
public:
    void start(Queue& queue) {
        thread_ = std::jthread([this, &queue](const std::stop_token& stop) { run(queue, stop); });
    }

    void stop() {
        thread_.request_stop();
        wake();
        thread_.join();
    }

    void wake() {
        const std::lock_guard lock(mutex_);
        is_woken_ = true;
        sleeper_.notify_one();
    }

    void open(std::unique_ptr<Stream> stream, std::uint64_t to_write) {
        post([this, stream = stream.release(), to_write] {
            Transfer& transfer = transfers_.emplace_back();
            transfer.stream.reset(stream);
            transfer.to_write = to_write;
            stream->start(transfer);
            ++tally.lanes_open;
        });
    }

    void close_all() {
        post([this] { close_transfers(); });
    }

private:
    void post(std::function<void()> task) {
        const std::lock_guard lock(mutex_);
        tasks_.push_back(std::move(task));
        sleeper_.notify_one();
    }

    void close_transfers() {
        for (Transfer& transfer : transfers_) {
            transfer.stream->close();
            tally.lanes_open -= transfer.stream->is_released() ? 1 : 0;
        }
        transfers_.clear();
    }

    void run(Queue& queue, const std::stop_token& stop) {
        queue.enter_thread();
        Time busy_at = Clock::now();
        while (!stop.stop_requested()) {
            const Time now = Clock::now();
            std::size_t work = queue.receive(now);
            for (Transfer& transfer : transfers_) {
                if (std::exchange(transfer.is_woken, false)) {
                    transfer.run();
                }
            }
            work += queue.transmit(now);
            busy_at = work != 0 ? now : busy_at;

            std::unique_lock lock(mutex_);
            for (const auto& task : std::exchange(tasks_, {})) {
                task();
                busy_at = now;
            }
            if (now - busy_at > 100us) {
                const Duration nap =
                    queue.needs_polling() ? std::min<Duration>((now - busy_at) / 4, 4ms) : 1h;
                sleeper_.wait_until(lock, std::min(now + nap, queue.next_deadline()), [&] {
                    return std::exchange(is_woken_, false) || !tasks_.empty();
                });
            }
        }
        queue.leave_thread();
    }

    std::mutex mutex_;
    std::condition_variable sleeper_;
    bool is_woken_ = false;
    std::vector<std::function<void()>> tasks_;
    std::list<Transfer> transfers_;
    std::jthread thread_;
};

Settings settings_of(const Json& json) {
    Settings settings{.device = json.at("device"),
                      .ip = ip_of(json.value("ip", "0.0.0.0")),
                      .router_ip = ip_of(json.value("router", "0.0.0.0")),
                      .vlan = json.value<std::uint16_t>("vlan", 0),
                      .mtu = json.value<std::uint16_t>("mtu", 1500),
                      .queues = json.value("queues", 0U),
                      .eal_arguments = json.value("eal", std::vector<std::string>())};
    if (json.contains("huge_pages")) {
        settings.huge_pages = json["huge_pages"].get<bool>();
    }
    return settings;
}

void log_line(LogLevel level, std::string_view text) {
    if (level != LogLevel::debug) {
        std::cerr << std::string(text) + "\n";
    }
}

int cpus_allowed() {
    cpu_set_t cpus;
    ::sched_getaffinity(0, sizeof cpus, &cpus);
    return CPU_COUNT(&cpus);
}

Json status_of(Port& port, unsigned workers) {
    std::map<std::string, std::uint64_t> sums{
        {"bytes_read", tally.bytes_read},
        {"corrupt", tally.corrupt},
        {"lanes_open", tally.lanes_open},
        {"lanes_ended", tally.lanes_ended},
        {"is_up", port.is_up()},
        {"buffers_used", port.buffers_total() - port.buffers_free()},
        {"cpus", cpus_allowed()}};
    for (unsigned worker = 0; worker < workers; ++worker) {
        const Counters& counters = port.queue(worker).counters();
        sums["packets_in"] += counters.packets_in.get();
        sums["packets_out"] += counters.packets_out.get();
        sums["hand_offs"] += counters.hand_offs.get();
        sums["packets_lost"] += counters.reliable.packets_lost.get();
        sums["id_errors"] += port.new_lane_id(worker) % workers == worker ? 0 : 1;
        counters.drops.for_each(
            [&](Drop drop, std::uint64_t count) { sums[std::string(name_of(drop))] += count; });
    }
    return sums;
}

void serve_lanes(const Json& json) {
    std::deque<Worker> workers(json.value("workers", 1U));
    const auto count = static_cast<unsigned>(workers.size());
    const Settings settings = settings_of(json);
    Port port(Port::start_dpdk({&settings, 1}, count, log_line), settings, count, log_line,
              [&](unsigned i) { workers[i].wake(); });
    for (unsigned i = 0; i < count; ++i) {
        workers[i].start(port.queue(i));
    }
    for (std::string line; std::getline(std::cin, line);) {
        const Json command = Json::parse(line);
        if (command.contains("open")) {
            const std::uint64_t id = command["open"];
            std::optional<Endpoint> remote;
            if (command.contains("dial")) {
                remote = {ip_of(command["dial"].get<std::string>()), port.address().port};
            }
            workers[id % count].open(
                port.queue(id % count)
                    .make_stream(id, id, remote, reliable::test_keying(id, remote.has_value())),
                command["write"]);
        } else if (command.contains("close")) {
            std::ranges::for_each(workers, &Worker::close_all);
        }
        std::cout << status_of(port, count) << '\n' << std::flush;
    }
    std::ranges::for_each(workers, &Worker::stop);
}

/// Sends and expects `raw` bytes, then reports once.
void serve_raw(const Json& json) {
    RawPort port(settings_of(json), log_line);
    const std::uint64_t total = json["raw"];
    constexpr std::size_t payload_bytes = 1000;
    std::uint64_t written = 0;
    while (!port.flush() || written < total || tally.bytes_read < total) {
        port.send((total - written + payload_bytes - 1) / payload_bytes, [&](MutableBytes room) {
            Bytes rest = pattern_at(written, total - written);
            const std::size_t count = move_bytes(rest, room.first(payload_bytes));
            written += count;
            return count;
        });
        port.receive(SIZE_MAX, [](Bytes payload) { tally.check(payload, tally.bytes_read); });
    }
    for (std::string line; std::getline(std::cin, line);) {
        std::cout << Json{{"bytes_read", tally.bytes_read.load()},
                          {"corrupt", tally.corrupt.load()},
                          {"is_up", port.is_up() ? 1 : 0}}
                  << '\n'
                  << std::flush;
    }
}

} // namespace
} // namespace trunkline::nic::dpdk

int main(int argc, char** argv) {
    using namespace trunkline::nic::dpdk;
    try {
        const Json json = Json::parse(argc == 2 ? argv[1] : "");
        json.contains("raw") ? serve_raw(json) : serve_lanes(json);
        return 0;
    } catch (const std::exception& error) {
        std::cerr << error.what() << '\n';
        std::cout << Json{{"error", error.what()}} << '\n';
        return 1;
    }
}
