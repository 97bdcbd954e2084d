// Pktgen through Zenoh, with a process for each node. testbed/zenoh.py writes their configs.

#include "perf/cli/result_json.hh"

#include <zenoh.h>

#include <iostream>
#include <thread>

namespace trunkline::perf {
namespace {

void require_zenoh(z_result_t result, const std::string& failure) {
    if (result != Z_OK) {
        throw std::runtime_error(failure + ": Zenoh's error " + std::to_string(result));
    }
}

/// A session that lasts as long as its process.
class Node {
public:
    explicit Node(const char* config_path) {
        zc_init_log_from_env_or("error");
        z_owned_config_t config;
        require_zenoh(zc_config_from_file(&config, config_path),
                      std::string("cannot read ") + config_path);
        require_zenoh(z_open(&session_, z_move(config), nullptr), "cannot open a session");
        z_view_keyexpr_from_str_unchecked(&key_, "load");
    }

    const z_loaned_session_t* session() const { return z_loan(session_); }
    const z_loaned_keyexpr_t* key() const { return z_loan(key_); }

    [[noreturn]] static void serve() {
        for (;;) {
            ::pause();
        }
    }

private:
    z_owned_session_t session_;
    z_view_keyexpr_t key_;
};

void run_source(const Node& node, const Plan& plan, Board& board) {
    const bool is_paced = plan.frames_per_s > 0;
    z_publisher_options_t options;
    z_publisher_options_default(&options);
    options.congestion_control = Z_CONGESTION_CONTROL_BLOCK;
    options.is_express = is_paced;
    z_owned_publisher_t publisher;
    require_zenoh(z_declare_publisher(node.session(), &publisher, node.key(), &options),
                  "cannot declare a publisher");

    // A put has copied the body into its batch when it returns, so one buffer serves them all.
    std::vector<std::uint8_t> body(plan.sizes[0]);
    const auto put = [&](std::size_t size) {
        z_owned_bytes_t payload;
        z_bytes_from_static_buf(&payload, body.data(), size);
        require_zenoh(z_publisher_put(z_loan(publisher), z_move(payload), nullptr), "cannot put");
    };
    while (!board.is_listening) { // Empty probes, until one finds the whole route.
        put(0);
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    Pacer pacer(board.timetable);
    std::uint64_t number = 0;
    for (; !board.should_stop; ++number) {
        if (is_paced) {
            pacer.wait_until(plan.due(number));
        }
        fill_body(number, 0, std::as_writable_bytes(std::span(body)));
        put(body.size());
    }
    board.frames_sent.set(number);
    board.is_flushed = true;
    Node::serve();
}

class Sink {
public:
    Sink(const Plan& plan, Board& board) : checker_(plan, &board.timetable), board_(board) {}

    void run(const Node& node) {
        z_owned_closure_sample_t closure;
        z_closure_sample(
            &closure,
            [](z_loaned_sample_t* sample, void* sink) {
                static_cast<Sink*>(sink)->check(z_sample_payload(sample));
            },
            nullptr, this);
        require_zenoh(
            z_declare_background_subscriber(node.session(), node.key(), z_move(closure), nullptr),
            "cannot subscribe");
        Node::serve();
    }

private:
    /// In place: a large body comes in the fragments that carried it.
    void check(const z_loaned_bytes_t* payload) {
        std::uint64_t number = 0;
        z_bytes_reader_t reader = z_bytes_get_reader(payload);
        if (z_bytes_reader_read(&reader, reinterpret_cast<std::uint8_t*>(&number), sizeof number) ==
            0) {
            board_.is_listening = true;
            return;
        }
        std::size_t offset = 0;
        bool is_intact = true;
        z_bytes_slice_iterator_t slices = z_bytes_get_slice_iterator(payload);
        for (z_view_slice_t slice; z_bytes_slice_iterator_next(&slices, &slice);) {
            const std::span part(z_slice_data(z_loan(slice)), z_slice_len(z_loan(slice)));
            is_intact &= matches_body(number, offset, std::as_bytes(part));
            offset += part.size();
        }
        checker_.record(0, number, offset, is_intact);
        board_.post(checker_.tally());
    }

    Checker checker_;
    Board& board_;
};

BridgeResult run_nodes(const Plan& plan, Duration duration, std::span<char*> configs) {
    Rig rig;
    rig.spawn([&] { Sink(plan, rig.board()).run(Node(configs.back())); });
    for (const char* router : configs.subspan(1, configs.size() - 2)) {
        rig.spawn([&] { Node(router).serve(); });
    }
    rig.spawn([&] { run_source(Node(configs.front()), plan, rig.board()); });
    return rig.finish(rig.measure(duration, {}));
}

} // namespace
} // namespace trunkline::perf

int main(int argc, char** argv) try {
    using namespace trunkline;
    if (argc < 6 || std::stoul(argv[1]) < perf::body_bytes_min) {
        std::cerr << "Usage: zenoh-load BYTES FRAMES_PER_S SECONDS SOURCE [ROUTER...] SINK\n";
        return 2;
    }
    const perf::BridgeResult result = perf::run_nodes(
        {.sizes = {std::stoul(argv[1])}, .keys = 1, .frames_per_s = std::stod(argv[2])},
        std::chrono::round<Duration>(Seconds(std::stod(argv[3]))), {argv + 4, argv + argc});
    std::cout << perf::figures_of(result) << '\n';
    return result.is_clean() ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << "zenoh-load: " << error.what() << '\n';
    return 1;
}
