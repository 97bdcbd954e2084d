// `trunkline file send`: runs a Sender for each file, on the client library.

#include "base/os/random.hh"
#include "base/overloaded.hh"
#include "cli/file/disk_file.hh"
#include "cli/file/display.hh"
#include "cli/file/sender.hh"
#include "cli/file/verbs.hh"
#include "cli/stop_signals.hh"

#include <fcntl.h>

#include <csignal>
#include <set>
#include <thread>

namespace trunkline::cli::file {
namespace {

using client::ErrorCode;

constexpr client::Timeout cancel_timeout{500};

/// A region's name holds no underscore, and a node id does.
std::string receiver_node(const std::string& to) {
    return to.find('_') == std::string::npos ? (to + "_").append(receiver_name_default) : to;
}

std::string name_for(std::string_view path, const SendArguments& arguments) {
    const std::string_view base = path.substr(path.rfind('/') + 1);
    return arguments.name.value_or(std::string(base.empty() ? path : base));
}

void check_names(const SendArguments& arguments) {
    if (arguments.name && !name_error(*arguments.name).empty()) {
        throw std::invalid_argument("--name: " + std::string(name_error(*arguments.name)));
    }
    if (arguments.name && arguments.paths.size() > 1) {
        throw std::invalid_argument("--name is for a single file");
    }
    std::set<std::string> names;
    for (const std::string& path : arguments.paths) {
        if (const std::string name = name_for(path, arguments); !names.insert(name).second) {
            throw std::invalid_argument("two files would arrive as " + name);
        }
    }
}

class SendCommand {
public:
    SendCommand(const client::Options& gateway, const SendArguments& arguments)
        : arguments_(arguments), node_(receiver_node(arguments.to)), client_(gateway),
          display_(arguments.as_json) {}

    int run() {
        bool has_failed = false;
        for (const std::string& path : arguments_.paths) {
            Outcome outcome{.offer = {.name = name_for(path, arguments_)}};
            try {
                outcome = send_file(path, outcome.offer.name);
            } catch (const GaveUp& error) {
                outcome.reason = error.what();
                gave_up_ = true;
            } catch (const std::runtime_error& error) {
                outcome.reason = error.what();
            }
            outcome.peer = node_;
            display_.show(outcome);
            has_failed |= outcome.state == State::failed;
        }
        return has_failed ? exit_failure : exit_success;
    }

private:
    Outcome send_file(const std::string& path, const std::string& name) {
        if (gave_up_) {
            throw std::runtime_error("not sent");
        }
        DiskFile source(AT_FDCWD, path);
        const Offer offer{name, source.size(), arguments_.hash, source.mode(), source.identity()};
        const std::uint64_t transfer = random_u64() >> 11U; // Any JSON reader holds 53 bits.
        Sender sender(transfer, offer, source, client::Timeout(arguments_.timeout_ms),
                      Clock::now());
        try {
            while (!is_final(sender.status().state)) {
                take_step(sender, offer);
            }
        } catch (const std::runtime_error&) {
            cancel(sender);
            throw;
        }
        return sender.outcome();
    }

    void take_step(Sender& sender, const Offer& offer) {
        if (stop_.was_asked()) {
            throw GaveUp("interrupted; the same command resumes it");
        }
        std::visit(
            Overloaded{[&](const Part& part) { publish(part, sender.status().topic); },
                       [&](const Request& request) { ask(request, sender); },
                       [](Sender::Pause pause) { std::this_thread::sleep_until(pause.until); }},
            sender.next(Clock::now()));
        if (sender.status().state == State::checking) {
            display_.show_progress("checking " + offer.name, sender.progress(),
                                   sender.status().have);
        } else if (sender.status().state == State::receiving && last_note_.empty()) {
            display_.show_progress(offer.name, sender.progress(), offer.size);
        }
    }

    void publish(const Part& part, const std::string& topic) {
        const std::string key = topic + std::to_string(part.stream);
        try {
            client_.publish(
                topic, part.data,
                {.key = key,
                 .properties = {{stream_property, static_cast<std::int64_t>(part.stream)},
                                {offset_property, static_cast<std::int64_t>(part.offset)}}});
        } catch (const client::Error& error) {
            // A part that is lost here is sent again like one that is lost on the way.
            if (error.code() != ErrorCode::connection_lost &&
                error.code() != ErrorCode::interrupted) {
                throw GaveUp(error.what());
            }
        }
    }

    void ask(const Request& request, Sender& sender) {
        Status status;
        try {
            status =
                decode_status(client_.call(node_, action, encode(request),
                                           {.timeout = client::Timeout(arguments_.timeout_ms)}));
        } catch (const client::Error& error) {
            if (error.code() != ErrorCode::interrupted) {
                give_up_if_hopeless(error);
                if (has_answered_ || error.code() != ErrorCode::no_such_node) {
                    sender.on_no_answer("gave up on " + node_ + ": " + error.what(), Clock::now());
                } else {
                    sender.on_status({}, Clock::now()); // Queued, until --wait-ms is over.
                }
                note_wait(error.what());
            }
            return;
        } catch (const std::runtime_error& error) {
            throw not_a_receiver(error);
        }
        has_answered_ = true;
        const bool was_checking = sender.status().state == State::checking;
        sender.on_status(status, Clock::now());
        note_wait(status.state == State::queued ? status.reason : "");
        if (was_checking && status.state == State::receiving) {
            display_.note(request.offer.name +
                          (status.have > 0 ? ": resuming at byte " + std::to_string(status.have)
                                           : ": the receiver's copy differs; sending it all"));
        }
    }

    void give_up_if_hopeless(const client::Error& error) const {
        if (error.code() == ErrorCode::call_failed || error.code() == ErrorCode::refused) {
            throw not_a_receiver(error);
        }
        if (error.code() == ErrorCode::no_such_node && !has_answered_ &&
            Clock::now() >= began_at_ + client::Timeout(arguments_.wait_ms)) {
            throw GaveUp("there is no receiver " + node_ +
                         ": start `trunkline file receive` there");
        }
    }

    GaveUp not_a_receiver(const std::exception& error) const {
        return GaveUp(node_ + " does not take files (" + error.what() + ")");
    }

    void note_wait(const std::string& reason) {
        if (std::exchange(last_note_, reason) != reason && !reason.empty()) {
            display_.note("waiting: " + reason);
        }
    }

    void cancel(const Sender& sender) {
        if (sender.status().state == State::queued) {
            return;
        }
        try {
            client_.receive(client::Timeout::zero()); // Takes up an interruption still pending.
            client_.call(node_, action, encode(sender.cancel_request()),
                         {.timeout = cancel_timeout});
        } catch (const client::Error&) {
            return; // The receiver will notice the silence.
        }
    }

    const SendArguments& arguments_;
    std::string node_;
    client::Client client_;
    Display display_;
    StopSignals stop_{display_.output(), [this] { client_.interrupt(); }};
    Time began_at_ = Clock::now();
    bool has_answered_ = false;
    bool gave_up_ = false;
    std::string last_note_;
};

} // namespace

int send(const client::Options& gateway, const SendArguments& arguments) {
    check_names(arguments);
    std::signal(SIGPIPE, SIG_IGN);
    return SendCommand(gateway, arguments).run();
}

} // namespace trunkline::cli::file
