#include "base/bytes.hh"
#include "base/os/descriptor.hh"
#include "base/time.hh"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <filesystem>
#include <fstream>
#include <thread>

namespace trunkline::nic::dpdk {
namespace {

using namespace std::chrono_literals;
using Json = nlohmann::json;
using testing::HasSubstr;

constexpr auto patience = 30s;
constexpr std::uint64_t endless = std::uint64_t{1} << 60;

/// A running dpdk_peer.
class Peer {
public:
    explicit Peer(const Json& settings) {
        std::array<int, 2> ends{};
        ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
        socket_ = Descriptor(ends[0]);
        const Descriptor theirs(ends[1]);
        posix_spawn_file_actions_t actions;
        ::posix_spawn_file_actions_init(&actions);
        ::posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDIN_FILENO);
        ::posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDOUT_FILENO);
        std::string argument = settings.dump();
        const std::array<char*, 3> argv{std::getenv("DPDK_PEER"), argument.data(), nullptr};
        const bool has_started =
            argv[0] != nullptr &&
            ::posix_spawn(&pid_, argv[0], &actions, nullptr, argv.data(), environ) == 0;
        ::posix_spawn_file_actions_destroy(&actions);
        if (!has_started) {
            throw std::runtime_error("set DPDK_PEER to the path of dpdk_peer");
        }
    }

    ~Peer() {
        if (pid_ != 0) {
            signal(SIGKILL);
            ::waitpid(pid_, nullptr, 0);
        }
    }

    void signal(int number) const { ::kill(pid_, number); }

    Json ask(const Json& command = Json::object()) const {
        const std::string request = command.dump() + "\n";
        ::send(socket_.get(), request.data(), request.size(), MSG_NOSIGNAL);
        std::string line;
        pollfd readable{.fd = socket_.get(), .events = POLLIN};
        for (char c = 0; c != '\n'; line += c) {
            if (::poll(&readable, 1, patience / 1ms) != 1 || ::read(socket_.get(), &c, 1) != 1) {
                throw std::runtime_error("the peer has crashed or hangs");
            }
        }
        return Json::parse(line);
    }

    std::uint64_t get(const char* figure) const { return ask().at(figure); }

    template <typename Matcher>
    void wait_for(const char* figure, Matcher matcher) const {
        for (const Time deadline = Clock::now() + patience;
             !testing::Value(get(figure), matcher);) {
            if (Clock::now() > deadline) {
                throw std::runtime_error(std::string("waited for ") + figure + ": " + ask().dump());
            }
            std::this_thread::sleep_for(5ms);
        }
    }

    std::size_t descriptors() const {
        const std::filesystem::directory_iterator all("/proc/" + std::to_string(pid_) + "/fd");
        return std::ranges::count_if(all, [](const auto& entry) {
            std::error_code error;
            return !read_symlink(entry, error).string().starts_with("/proc") && !error;
        });
    }

    /// Returns the wait status.
    int finish() {
        ::shutdown(socket_.get(), SHUT_WR);
        int status = -1;
        ::waitpid(std::exchange(pid_, 0), &status, 0);
        return status;
    }

private:
    pid_t pid_ = 0;
    Descriptor socket_;
};

class Memif : public testing::Test {
protected:
    void SetUp() override { ASSERT_NE(::mkdtemp(folder_.data()), nullptr); }
    void TearDown() override { std::filesystem::remove_all(folder_); }

    std::string socket_path() const { return folder_ + "/memif.sock"; }

    /// Starts an end, and waits until it has its port.
    std::unique_ptr<Peer> start(const std::string& role, Json settings = Json::object()) const {
        settings["device"] = "net_memif0,role=" + role + ",socket=" + socket_path() + options_;
        settings["ip"] = role == "server" ? "10.0.0.1" : "10.0.0.2";
        auto peer = std::make_unique<Peer>(settings);
        if (!settings.contains("raw")) {
            peer->ask();
        }
        return peer;
    }

    std::string error_of(const std::string& role, Json settings = Json::object()) const {
        settings["raw"] = 0;
        return start(role, settings)->ask().value("error", "none");
    }

    void open_lanes(const Peer& server, const Peer& client, unsigned lanes, std::uint64_t bytes) {
        server.wait_for("is_up", 1);
        client.wait_for("is_up", 1);
        for (unsigned lane = 0; lane < lanes; ++lane, ++next_id_) {
            server.ask({{"open", next_id_}, {"write", bytes}});
            client.ask({{"open", next_id_}, {"write", bytes}, {"dial", "10.0.0.1"}});
        }
    }

    /// Moves `bytes` each way on each of `lanes` new lanes.
    void transfer(const Peer& server, const Peer& client, unsigned lanes, std::uint64_t bytes) {
        const std::uint64_t server_before = server.get("bytes_read");
        const std::uint64_t client_before = client.get("bytes_read");
        open_lanes(server, client, lanes, bytes);
        server.wait_for("bytes_read", server_before + lanes * bytes);
        client.wait_for("bytes_read", client_before + lanes * bytes);
        EXPECT_EQ(server.get("corrupt") + client.get("corrupt"), 0U);
    }

    static void close_lanes(const Peer& peer) {
        peer.ask({{"close", true}});
        peer.wait_for("lanes_open", 0);
        peer.wait_for("buffers_used", 0);
    }

    std::string options_ = ",socket-abstract=no";

private:
    std::string folder_ = testing::TempDir() + "memif-XXXXXX";
    std::uint64_t next_id_ = 1000;
};

TEST_F(Memif, CarriesLanesAndLeavesNothingBehind) {
    const auto server = start("server");
    const auto client = start("client");
    transfer(*server, *client, 4, 8 * mib);

    cpu_set_t cpus;
    ::sched_getaffinity(0, sizeof cpus, &cpus);
    EXPECT_EQ(server->get("cpus"), CPU_COUNT(&cpus));
    EXPECT_EQ(client->get("no_neighbour") + client->get("bad_checksum"), 0U);

    close_lanes(*client);
    server->wait_for("lanes_ended", 4);
    close_lanes(*server);
    EXPECT_EQ(server->finish(), 0);
    EXPECT_EQ(client->finish(), 0);
    EXPECT_FALSE(std::filesystem::exists(socket_path()));
}

TEST_F(Memif, ThreeWorkersShareOneQueue) {
    const auto client = start("client", {{"workers", 3}, {"vlan", 7}});
    const auto server = start("server", {{"workers", 3}, {"vlan", 7}});
    transfer(*server, *client, 6, 4 * mib);
    EXPECT_GT(server->get("hand_offs"), 0U);
    EXPECT_EQ(server->get("id_errors"), 0U);
    close_lanes(*client);
    close_lanes(*server);
}

TEST_F(Memif, EndsWithDifferentWorkerCountsShareTwoQueues) {
    const auto server = start("server", {{"workers", 3}, {"queues", 2}});
    const auto client = start("client", {{"workers", 2}, {"queues", 2}});
    transfer(*server, *client, 6, 4 * mib);

    EXPECT_EQ(client->finish(), 0); // With its lanes still open.
}

TEST_F(Memif, AClientWithFewerQueuesIsRefusedUntilItHasAsMany) {
    const auto server = start("server", {{"workers", 2}, {"queues", 2}});
    auto client = start("client");
    client->wait_for("is_up", 1);
    client->ask({{"open", 1}, {"write", 1}, {"dial", "10.0.0.1"}});
    client->wait_for("no_neighbour", testing::Gt(0));
    EXPECT_EQ(server->get("is_up") + server->get("packets_in") + server->get("packets_out"), 0U);
    EXPECT_EQ(client->get("packets_in"), 0U);

    EXPECT_EQ(client->finish(), 0);
    client = start("client", {{"workers", 2}, {"queues", 2}});
    transfer(*server, *client, 2, mib);
}

TEST_F(Memif, AFullRingHoldsBackAndDropsNothing) {
    options_ += ",rsize=3";
    const auto server = start("server");
    const auto client = start("client");
    transfer(*server, *client, 2, mib);
    close_lanes(*server);
    close_lanes(*client);
    server->wait_for("packets_in", testing::Truly([&](std::uint64_t packets) {
                         return packets == client->get("packets_out");
                     }));
    EXPECT_EQ(client->get("packets_lost") + client->get("transmit_full"), 0U);
}

TEST_F(Memif, ReturnsAfterEitherEndIsKilledUnderLoad) {
    const Json settings{{"workers", 2}};
    auto server = start("server", settings);
    auto client = start("client", settings);
    transfer(*server, *client, 1, kib);
    const std::size_t descriptors = client->descriptors();

    for (const std::string role : {"client", "client", "server", "server"}) {
        auto& victim = role == "server" ? server : client;
        const Peer& survivor = role == "server" ? *client : *server;
        open_lanes(*server, *client, 2, endless);
        survivor.wait_for("bytes_read", testing::Gt(survivor.get("bytes_read") + 4 * mib));

        victim.reset();
        EXPECT_TRUE(std::filesystem::exists(socket_path()));
        survivor.wait_for("is_up", 0);
        close_lanes(survivor);
        victim = start(role, settings); // With a new MAC address.
        transfer(*server, *client, 2, mib);
    }
    EXPECT_EQ(client->descriptors(), descriptors);
}

TEST_F(Memif, ReturnsOnAnAbstractSocket) {
    options_ = "";
    const auto client = start("client");
    for (int life = 0; life < 2; ++life) {
        const auto server = start("server");
        transfer(*server, *client, 1, mib);
        EXPECT_EQ(server->finish(), 0);
        client->wait_for("is_up", 0);
        close_lanes(*client);
    }
}

TEST_F(Memif, ASecondServerIsRefusedAndHarmsNothing) {
    const auto server = start("server");
    const auto client = start("client");
    EXPECT_THAT(error_of("server"), HasSubstr("no other server has this socket"));
    transfer(*server, *client, 1, mib);
}

TEST_F(Memif, AFileThatIsNotASocketIsKept) {
    std::ofstream(socket_path()) << "precious";
    EXPECT_THAT(error_of("server"), HasSubstr("dpdk_device"));
    EXPECT_EQ(std::filesystem::file_size(socket_path()), 8U);
}

TEST_F(Memif, ErrorsNameTheKey) {
    EXPECT_THAT(error_of("client", {{"queues", 2}}), HasSubstr("dpdk_queues"));
    EXPECT_THAT(error_of("client", {{"eal", {"stray"}}}), HasSubstr("dpdk_eal_args: 'stray'"));
}

TEST_F(Memif, APeerWithoutARouteOrANeighbourIsCounted) {
    const auto server = start("server");
    const auto client = start("client");
    client->wait_for("is_up", 1);
    client->ask({{"open", 1}, {"write", 1}, {"dial", "10.9.9.9"}});
    client->ask({{"open", 2}, {"write", 1}, {"dial", "10.0.0.9"}});
    client->ask({{"open", 3}, {"write", 1}, {"dial", "10.0.0.1"}});
    client->wait_for("no_route", testing::Gt(0));
    client->wait_for("no_neighbour", testing::Gt(0));
    server->wait_for("unknown_lane", testing::Gt(0));
    close_lanes(*client);
}

TEST_F(Memif, RawPortsKeepBytesInOrder) {
    const auto server = start("server", {{"raw", 20'000'001}});
    const auto client = start("client", {{"raw", 20'000'001}});
    const Json expected{{"bytes_read", 20'000'001}, {"corrupt", 0}, {"is_up", 1}};
    EXPECT_EQ(server->ask(), expected);
    EXPECT_EQ(client->ask(), expected);
}

} // namespace
} // namespace trunkline::nic::dpdk
