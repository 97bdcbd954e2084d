#include "base/event/resolver.hh"

#include <boost/asio/io_context.hpp>
#include <gtest/gtest.h>
#include <netdb.h>

#include <atomic>
#include <map>

namespace {

std::atomic<bool> names_hang;

} // namespace

// Takes the place of DNS. It knows no name, and is slow to say so for those that begin with "hang".
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved.
extern "C" int getaddrinfo(const char* name, const char*, const addrinfo*, addrinfo**) {
    if (std::string_view(name).starts_with("hang")) {
        names_hang.wait(true);
    }
    return EAI_NONAME;
}

namespace trunkline {
namespace {

class LookUps : public testing::Test {
protected:
    LookUps() { names_hang = true; }
    ~LookUps() override { release(); }

    static void release() {
        names_hang = false;
        names_hang.notify_all();
    }

    void ask(const std::string& name, NameSource source = NameSource::remote) {
        look_up(loop_, name, source, [this](const auto&, const std::string& error) {
            ++answers[error];
            if (--awaited_ == 0) {
                loop_.stop();
            }
        });
    }

    void ask_many(const std::string& prefix, std::size_t count) {
        for (std::size_t i = 0; i < count; ++i) {
            ask(prefix + std::to_string(i));
        }
    }

    void await(std::size_t count) {
        answers.clear();
        awaited_ = count;
        loop_.asio().restart();
        loop_.run();
    }

    const std::string unknown = "Host not found (authoritative)";
    const std::string busy = "the look-ups of 64 other names are still unanswered";
    std::map<std::string, std::size_t> answers; // How often each error came.

private:
    Loop loop_;
    std::size_t awaited_ = 0;
};

TEST_F(LookUps, NoneWaitsForThoseThatHang) {
    ask_many("hang", look_ups_running_max - 1);
    ask("sound");
    await(1);
    EXPECT_EQ(answers[unknown], 1U);
}

TEST_F(LookUps, ABurstOfSoundNamesGetsThrough) {
    ask_many("sound", look_ups_running_max + 8);
    await(look_ups_running_max + 8);
    EXPECT_EQ(answers[unknown], look_ups_running_max + 8);
}

TEST_F(LookUps, PastTheBoundOnlyThatSourceIsRefused) {
    ask_many("hang", look_ups_running_max);
    ask_many("sound", look_ups_waiting_max + 1);
    ask("sound0", NameSource::own);
    await(look_ups_waiting_max + 2);
    EXPECT_EQ(answers[busy], look_ups_waiting_max + 1);
    EXPECT_EQ(answers[unknown], 1U);

    release();
    await(look_ups_running_max);
    ask("sound0");
    await(1);
    EXPECT_EQ(answers[unknown], 1U);
}

TEST_F(LookUps, ANameHasABoundedNumberOfAskers) {
    for (std::size_t i = 0; i <= askers_per_name_max; ++i) {
        ask("hang");
    }
    await(1);
    EXPECT_EQ(answers["4096 requests already wait for the look-up of this name"], 1U);
    release();
    await(askers_per_name_max);
    EXPECT_EQ(answers[unknown], askers_per_name_max);
}

} // namespace
} // namespace trunkline
