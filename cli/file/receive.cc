// `trunkline file receive`: runs a Receiver on the client library.

#include "base/os/random.hh"
#include "cli/file/display.hh"
#include "cli/file/folder.hh"
#include "cli/file/receiver.hh"
#include "cli/file/verbs.hh"
#include "cli/stop_signals.hh"

#include <csignal>

namespace trunkline::cli::file {
namespace {

constexpr Duration sweep_interval = std::chrono::hours(1);

std::optional<std::uint64_t> long_property(const client::Message& message, std::string_view name) {
    const std::optional<client::PropertyValue> value = message.property(name);
    const auto* number = value ? std::get_if<std::int64_t>(&*value) : nullptr;
    return number != nullptr ? std::optional<std::uint64_t>(*number) : std::nullopt;
}

class ReceiveCommand {
public:
    ReceiveCommand(const client::Options& gateway, const ReceiveArguments& arguments)
        : arguments_(arguments), client_(gateway),
          folder_(arguments.dir, arguments.overwrite ? IfPresent::replace : IfPresent::fail),
          display_(arguments.as_json),
          receiver_(folder_, topic_, arguments.window_mib * mib,
                    [this](const Outcome& outcome) { report(outcome); }) {}

    int run(std::string_view name) {
        try {
            client_.subscribe(topic_);
            const std::string node = client_.attach(name);
            display_.note("receiving as " + node + " into " + arguments_.dir);
            serve();
        } catch (const client::Error& error) {
            if (error.code() != client::ErrorCode::interrupted) {
                throw;
            }
        }
        return succeeded_ >= arguments_.count ? exit_success : exit_failure;
    }

private:
    void serve() {
        for (Time sweep_at = Clock::now(); !stop_.was_asked();) {
            if (Clock::now() >= sweep_at) {
                folder_.sweep();
                sweep_at = Clock::now() + sweep_interval;
            }
            const Time due = std::min(receiver_.advance(Clock::now()), sweep_at);
            if (arguments_.count > 0 && ended_ >= arguments_.count) {
                return;
            }
            show_progress();
            if (const auto event =
                    client_.receive(std::chrono::ceil<client::Timeout>(due - Clock::now()))) {
                std::visit([this](const auto& content) { take(content); }, *event);
            }
        }
    }

    void take(const client::Message& message) {
        const auto stream = long_property(message, stream_property);
        const auto offset = long_property(message, offset_property);
        if (stream && offset) {
            receiver_.on_part({*stream, *offset, message.body()}, Clock::now());
        }
    }

    /// The parts' offsets show what is missing, and of which file.
    static void take(const client::Gap& /*gap*/) {}

    void take(const client::Call& call) {
        Request request;
        try {
            if (call.action != action) {
                throw std::runtime_error("this agent only receives files");
            }
            request = decode_request(call.payload);
        } catch (const std::runtime_error& error) {
            client_.fail(call, error.what());
            return;
        }
        receiver_.on_request(
            request, call.caller,
            [this, call](const Status& status) { client_.answer(call, encode(status)); },
            Clock::now());
    }

    void report(const Outcome& outcome) {
        if (!is_final(outcome.state)) {
            display_.note(outcome.offer.name + ": unfinished, as " + outcome.reason);
            return;
        }
        display_.show(outcome);
        ++ended_;
        succeeded_ += outcome.state == State::failed ? 0 : 1;
    }

    void show_progress() {
        const auto [files, name, have, size] = receiver_.progress();
        if (files == 0) {
            display_.clear_progress();
        } else {
            display_.show_progress(files == 1 ? name : std::to_string(files) + " files", have,
                                   size);
        }
    }

    const ReceiveArguments& arguments_;
    client::Client client_;
    Folder folder_;
    Display display_;
    /// This run's own, so that parts meant for an earlier one go nowhere.
    std::string topic_ = "trunkline.file." + std::to_string(random_u64());
    Receiver receiver_;
    StopSignals stop_{display_.output(), [this] { client_.interrupt(); }};
    std::int64_t ended_ = 0;
    std::int64_t succeeded_ = 0;
};

} // namespace

int receive(const client::Options& gateway, const ReceiveArguments& arguments) {
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN); // A file over the limit then fails like one on a full disk.
    const bool has_name = !arguments.name.empty() || !gateway.address.empty();
    return ReceiveCommand(gateway, arguments)
        .run(has_name ? arguments.name : receiver_name_default);
}

} // namespace trunkline::cli::file
