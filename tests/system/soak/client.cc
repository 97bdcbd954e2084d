// A publisher or a subscriber that outlives its gateway, and prints all that the library tells it.
// journals.py reads the lines. Its arguments are `name=value`.

#include "perf/rig/pktgen.hh"

#include <trunkline/client.hh>

#include <csignal>
#include <iostream>
#include <sstream>
#include <thread>

namespace {

using namespace trunkline;
using namespace std::chrono_literals;
using Arguments = std::map<std::string, std::string>;

constexpr std::string_view topic = "soak";

/// Frames leave in bursts, and all publishers' at once, so that the workers sleep in between.
constexpr Duration tick = 100ms;
constexpr std::uint64_t frames_per_tick = 5;

volatile std::sig_atomic_t should_stop = 0;

/// On the clock of Python's time.monotonic().
std::string seconds_now() {
    return std::to_string(std::chrono::duration<double>(Clock::now().time_since_epoch()).count());
}

class Publisher {
public:
    Publisher(client::Client& gateway, perf::Plan plan, std::int32_t id)
        : gateway_(gateway), plan_(std::move(plan)), id_(id) {}

    void run() {
        while (should_stop == 0) {
            std::this_thread::sleep_for(tick - Clock::now().time_since_epoch() % tick);
            publish_burst();
            flush(client::Timeout(80));
        }
        // A failure may be that of an earlier flush, with the last frame still in this process.
        while (!flush(client::forever)) {
            std::this_thread::sleep_for(tick);
        }
    }

private:
    void publish_burst() try {
        const std::uint64_t end = published_ + frames_per_tick;
        std::cout << "publishing " << end << ' ' << seconds_now() << '\n' << std::flush;
        for (; published_ < end; ++published_) {
            const std::int32_t key = plan_.key_of(published_);
            gateway_.publish_in_place(
                topic, plan_.size_of(published_),
                [this](MutableBytes body) { perf::fill_body(published_, 0, body); },
                {.key = std::string(1, static_cast<char>(key)), // ASCII is its own hash.
                 .properties = {{"publisher", id_}, {"k", key}},
                 .more = published_ + 1 < end});
        }
    } catch (const client::Error& error) {
        std::cerr << error.what() << '\n'; // The frame was not published, so its number is free.
    }

    bool flush(client::Timeout timeout) {
        using enum client::ErrorCode;
        try {
            id_ % 2 == 0 ? gateway_.flush(timeout) : gateway_.flush_stored(timeout);
            std::cout << "flush " << published_ << ' ' << seconds_now() << " ok\n" << std::flush;
            return true;
        } catch (const client::Error& error) {
            if (error.code() == timed_out || error.code() == interrupted) {
                return false;
            }
            std::cout << "flush " << published_ << ' ' << seconds_now()
                      << (error.code() == connection_lost ? " disconnected "
                          : error.code() == held          ? " held "
                                                          : " failed ")
                      << error.what() << '\n'
                      << std::flush;
            return false;
        }
    }

    client::Client& gateway_;
    perf::Plan plan_;
    std::int32_t id_;
    std::uint64_t published_ = 0;
};

void print(const client::Message& message, const perf::Plan& plan) {
    const Bytes body = message.body();
    const auto number = ByteReader(body).read<std::uint64_t>();
    const bool is_intact = body.size() == plan.size_of(number) &&
                           message.key_hash() == plan.key_of(number) &&
                           perf::matches_body(number, 0, body);
    std::cout << (!is_intact                 ? "corrupt "
                  : message.is_redelivered() ? "again "
                                             : "frame ")
              << std::get<std::int32_t>(message.property("publisher").value()) << ' ' << number
              << '\n';
}

void subscribe(client::Client& gateway, const perf::Plan& plan, const std::string& durable_name,
               const client::SubscribeOptions& options) {
    const client::Subscription subscription =
        durable_name.empty() ? gateway.subscribe(topic, options)
                             : gateway.subscribe_durable(durable_name, topic, options);
    std::cout << "subscribed " << seconds_now();
    for (const std::string& name : subscription.unconfirmed) {
        std::cout << ' ' << name;
    }
    std::cout << '\n';
    while (should_stop == 0) {
        std::cout.flush();
        const std::optional<client::Event> event = gateway.receive();
        if (!event) {
            continue;
        }
        if (const auto* gap = std::get_if<client::Gap>(&*event)) {
            std::cout << "gap " << seconds_now() << ' ' << to_string(gap->cause) << ' '
                      << gap->origin << '\n';
        } else {
            print(std::get<client::Message>(*event), plan);
            gateway.settle(std::get<client::Message>(*event));
        }
    }
}

perf::Plan plan_in(Arguments& arguments) {
    perf::Plan plan{.sizes = {}, .keys = static_cast<unsigned>(std::stoul(arguments["keys"]))};
    std::istringstream sizes(arguments["sizes"]);
    for (std::size_t size = 0; sizes >> size;) {
        plan.sizes.push_back(size);
    }
    return plan;
}

} // namespace

int main(int argc, char** argv) try {
    Arguments arguments;
    for (const std::string_view argument : std::span(argv, argc).subspan(1)) {
        const std::size_t equals = argument.find('=');
        arguments.emplace(argument.substr(0, equals), argument.substr(equals + 1));
    }
    std::signal(SIGTERM, [](int) { should_stop = 1; });
    client::Client gateway({.socket_path = arguments["socket"],
                            .address = arguments["address"],
                            .tls_ca = arguments["tls_ca"],
                            .tls_cert = arguments["tls_cert"],
                            .tls_key = arguments["tls_key"],
                            .reconnect_timeout = 1h,
                            .shared_memory = arguments["rings"] == "yes"});
    if (arguments.contains("publisher")) {
        Publisher(gateway, plan_in(arguments), std::stoi(arguments["publisher"])).run();
    } else {
        using enum client::WhenBehind;
        subscribe(gateway, plan_in(arguments), arguments["durable"],
                  {.when_behind = arguments["when_behind"] == "drop" ? drop : wait,
                   .selector = arguments["selector"]});
    }
    return 0;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
