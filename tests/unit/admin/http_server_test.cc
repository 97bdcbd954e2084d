#include "gateway/admin/http_server.hh"

#include <gmock/gmock.h>

#include <future>
#include <thread>

namespace trunkline::gateway {
namespace {

using namespace std::chrono_literals;
using testing::EndsWith;
using testing::StartsWith;

constexpr std::string_view whole_request = "GET / HTTP/1.1\r\n\r\n";

/// Its handler leaves the one request that it gets to the test. Clients connect and send before it
/// starts, so that a slow host cannot make them late.
class AdminPort : public testing::Test {
protected:
    ~AdminPort() override { loop_.stop(); }

    Descriptor client_that_sent(std::string_view text) {
        sockaddr address{};
        socklen_t size = sizeof address;
        Descriptor client(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
        require_success(::getsockname(listener_.get(), &address, &size) == 0 &&
                            ::connect(client.get(), &address, size) == 0 &&
                            ::write(client.get(), text.data(), text.size()) == std::ssize(text),
                        "cannot send");
        return client;
    }

    void start() {
        server_.emplace(loop_, std::move(listener_), 50ms, refusals_,
                        [this](const HttpRequest&, HttpServer::Respond respond) {
                            respond_ = std::move(respond);
                            asked_.set_value();
                        });
        thread_ = std::jthread([this] { loop_.run(); });
    }

    void respond_with(std::string body) {
        asked_.get_future().wait();
        loop_.post([this, text = std::move(body)] {
            std::exchange(respond_, nullptr)({200, plain_text, text});
        });
    }

    static std::string read_to_end(const Descriptor& client) {
        std::string all;
        std::array<char, 65536> part{};
        for (ssize_t size = 0; (size = ::read(client.get(), part.data(), part.size())) > 0;) {
            all.append(part.data(), static_cast<std::size_t>(size));
        }
        return all;
    }

    std::uint64_t late_clients() { return refusals_[Refusal::incomplete].get(); }

private:
    CounterSet<Refusal> refusals_;
    Loop loop_;
    Descriptor listener_ = listen_tcp({"127.0.0.1", 0}, "port");
    std::optional<HttpServer> server_;
    HttpServer::Respond respond_;
    std::promise<void> asked_;
    std::jthread thread_;
};

TEST_F(AdminPort, TellsALateClientWhyButWaitsForItsOwnAnswer) {
    const Descriptor prompt = client_that_sent(whole_request);
    const Descriptor late = client_that_sent("GET / HT");
    start();
    // It came second, so by then the first has waited longer than a client may.
    EXPECT_THAT(read_to_end(late), StartsWith("HTTP/1.1 408"));
    EXPECT_EQ(late_clients(), 1U);

    respond_with("at last");
    EXPECT_THAT(read_to_end(prompt), AllOf(StartsWith("HTTP/1.1 200"), EndsWith("at last")));
}

TEST_F(AdminPort, CutsOffAndCountsAClientThatDoesNotRead) {
    constexpr std::size_t more_than_sockets_hold = 64 << 20;
    const Descriptor client = client_that_sent(whole_request);
    start();
    respond_with(std::string(more_than_sockets_hold, 'x'));
    while (late_clients() == 0) {
        std::this_thread::yield();
    }
    EXPECT_LT(read_to_end(client).size(), more_than_sockets_hold);
}

} // namespace
} // namespace trunkline::gateway
