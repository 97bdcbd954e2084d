#pragma once

#include "tests/unit/client/scripted_gateway.hh"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>

namespace trunkline::client {

/// A real gateway with the smallest rings, so that they wrap and fill all the time.
class RealGateway : public testing::Test {
protected:
    RealGateway() { start(); }
    ~RealGateway() override { kill(); }

    void start(const std::vector<std::string>& settings = {"-Dworkers=1"}) {
        std::string state = "-Dstate_dir=" + folder_.dir();
        std::vector<const char*> arguments{std::getenv("TRUNKLINED"), state.c_str(),
                                           "-Dadmin_port=0", "-Dclient_ring_bytes=64KiB"};
        for (const std::string& setting : settings) {
            arguments.push_back(setting.c_str());
        }
        arguments.push_back(nullptr);
        std::array<int, 2> log{};
        ASSERT_EQ(::pipe2(log.data(), O_CLOEXEC), 0);
        log_ = Descriptor(log[0]);
        posix_spawn_file_actions_t actions;
        ::posix_spawn_file_actions_init(&actions);
        ::posix_spawn_file_actions_adddup2(&actions, log[1], STDERR_FILENO);
        const int error = ::posix_spawn(&gateway_, arguments[0], &actions, nullptr,
                                        const_cast<char**>(arguments.data()), environ);
        ::posix_spawn_file_actions_destroy(&actions);
        ::close(log[1]);
        ASSERT_EQ(error, 0);
        for (std::string said; said.find("ready for clients") == std::string::npos;) {
            ASSERT_EQ(::read(log_.get(), &said.append(1, '\0').back(), 1), 1) << said;
        }
    }

    void kill() {
        if (gateway_ > 0) {
            ::kill(gateway_, SIGKILL);
            ::waitpid(std::exchange(gateway_, 0), nullptr, 0);
        }
    }

    void pause() const {
        ::kill(gateway_, SIGSTOP);
        ::waitpid(gateway_, nullptr, WUNTRACED);
    }
    void resume() const { ::kill(gateway_, SIGCONT); }

    Options options() const { return {.socket_path = folder_.path("gateway.sock")}; }
    std::string path(const std::string& name) const { return folder_.path(name); }

private:
    tls::TestAuthority folder_;
    pid_t gateway_ = 0;
    Descriptor log_;
};

} // namespace trunkline::client
