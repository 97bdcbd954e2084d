// client-load publish|subscribe SOCKET SIZE SECONDS more|single
//
// Does in C++ exactly what python_load.py does in Python.

#include <trunkline/client.hh>

#include <cstdio>
#include <cstring>

namespace {

using namespace trunkline::client;
using Clock = std::chrono::steady_clock;

constexpr std::uint64_t frames_per_clock_reading = 64;

void publish(Client& client, std::size_t size, std::chrono::seconds duration, bool more) {
    std::string body(size, 'x');
    std::uint64_t number = 0;
    for (const auto end = Clock::now() + duration; Clock::now() < end;) {
        for (std::uint64_t i = 0; i < frames_per_clock_reading; ++i, ++number) {
            std::memcpy(body.data(), &number, sizeof number);
            client.publish("load", body, {.more = more});
        }
    }
    client.publish("load", "");
    client.flush();
}

void subscribe(Client& client, std::size_t size) {
    client.subscribe("load");
    std::fputs("subscribed\n", stderr);
    Clock::time_point began;
    for (std::uint64_t number = 0;; ++number) {
        const std::string_view body = std::get<Message>(client.receive().value()).text();
        if (body.empty()) {
            const std::chrono::duration<double> elapsed = Clock::now() - began;
            std::printf("%f\n", static_cast<double>(number) / elapsed.count());
            return;
        }
        if (body.size() != size || std::memcmp(body.data(), &number, sizeof number) != 0) {
            throw std::runtime_error("a frame is missing or damaged");
        }
        began = number == 0 ? Clock::now() : began;
    }
}

} // namespace

int main(int argc, char** argv) try {
    const std::vector<std::string> words(argv, argv + argc);
    Client client({.socket_path = words.at(2)});
    const std::size_t size = std::max(std::stoul(words.at(3)), sizeof(std::uint64_t));
    if (words.at(1) == "publish") {
        publish(client, size, std::chrono::seconds(std::stoi(words.at(4))), words.at(5) == "more");
    } else {
        subscribe(client, size);
    }
} catch (const std::exception& error) {
    std::fprintf(stderr, "client-load: %s\n", error.what());
    return 1;
}
