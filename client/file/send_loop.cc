#include "base/os/random.hh"
#include "base/overloaded.hh"
#include "client/file/disk.hh"
#include "client/file/sender.hh"
#include "client/transport/waiter.hh"

#include <fcntl.h>

#include <thread>

namespace trunkline::client {

/// Runs a file::Sender for each file, on a Client.
class FileSendLoop {
public:
    FileSendLoop(const Options& gateway, std::string_view receiver, FileSenderOptions options)
        : options_(std::move(options)), node_(receiver), client_(gateway) {
        // A region's name holds no underscore, and a node id does.
        if (node_.find('_') == std::string::npos) {
            node_.append("_").append(file::receiver_name_default);
        }
    }

    FileResult send(const std::string& path, const std::string& name) {
        file::DiskFile source(AT_FDCWD, path);
        const file::Offer offer{name, source.size(), options_.hash, source.mode(),
                                source.identity()};
        const std::uint64_t transfer = random_u64() >> 11U; // Any JSON reader holds 53 bits.
        const Duration timeout =
            std::min(options_.timeout, std::chrono::floor<Timeout>(Duration::max()));
        file::Sender sender(transfer, offer, source, timeout, Clock::now());
        try {
            while (!file::is_final(sender.status().state)) {
                take_step(sender);
            }
        } catch (const std::runtime_error&) {
            cancel(sender);
            throw;
        }
        return sender.result();
    }

    void stop() noexcept {
        is_stopped_ = true;
        client_.interrupt();
    }

    const std::string& node() const { return node_; }

private:
    static constexpr Timeout cancel_timeout{500};

    void take_step(file::Sender& sender) {
        if (is_stopped_) {
            throw Error(ErrorCode::interrupted, "interrupted");
        }
        std::visit(Overloaded{[&](const file::Part& part) { publish(part, sender.status().topic); },
                              [&](const file::Request& request) { ask(request, sender); },
                              [](file::Sender::Pause pause) {
                                  std::this_thread::sleep_until(pause.until);
                              }},
                   sender.next(Clock::now()));
        if (options_.on_progress) {
            FileProgress progress = sender.progress();
            progress.waiting_for = waiting_for_;
            options_.on_progress(progress);
        }
    }

    void publish(const file::Part& part, const std::string& topic) {
        const std::string key = topic + std::to_string(part.stream);
        try {
            client_.publish(
                topic, part.data,
                {.key = key,
                 .properties = {{file::stream_property, static_cast<std::int64_t>(part.stream)},
                                {file::offset_property, static_cast<std::int64_t>(part.offset)}}});
        } catch (const Error& error) {
            // A part that is lost here is sent again like one that is lost on the way.
            if (error.code() != ErrorCode::connection_lost &&
                error.code() != ErrorCode::interrupted) {
                throw;
            }
        }
    }

    void ask(const file::Request& request, file::Sender& sender) {
        file::Status status;
        try {
            status = file::decode_status(
                client_.call(node_, file::action, encode(request), {.timeout = options_.timeout}));
        } catch (const Error& error) {
            if (error.code() != ErrorCode::interrupted) {
                retry_or_give_up(error, sender);
            }
            return;
        } catch (const std::runtime_error& error) {
            throw not_a_receiver(ErrorCode::call_failed, error);
        }
        has_answered_ = true;
        sender.on_status(status, Clock::now());
        waiting_for_ = status.state == FileState::queued ? status.reason : "";
    }

    void retry_or_give_up(const Error& error, file::Sender& sender) {
        if (error.code() == ErrorCode::call_failed || error.code() == ErrorCode::refused) {
            throw not_a_receiver(error.code(), error);
        }
        if (has_answered_ || error.code() != ErrorCode::no_such_node) {
            sender.on_no_answer("gave up on " + node_ + ": " + error.what(), Clock::now());
        } else if (Clock::now() < start_by_) {
            sender.on_status({.state = FileState::queued}, Clock::now());
        } else {
            throw Error(ErrorCode::no_such_node, "there is no receiver " + node_);
        }
        waiting_for_ = error.what();
    }

    Error not_a_receiver(ErrorCode code, const std::exception& error) const {
        return {code, node_ + " does not take files (" + error.what() + ")"};
    }

    void cancel(const file::Sender& sender) {
        if (sender.status().state == FileState::queued) {
            return;
        }
        try {
            client_.receive(Timeout::zero()); // Takes up an interruption still pending.
            client_.call(node_, file::action, encode(sender.cancel_request()),
                         {.timeout = cancel_timeout});
        } catch (const Error&) {
            return; // The receiver will notice the silence.
        }
    }

    FileSenderOptions options_;
    std::string node_;
    Client client_;
    Time start_by_ = deadline_in(options_.start_timeout);
    bool has_answered_ = false;
    std::string waiting_for_;
    std::atomic<bool> is_stopped_{false};
};

FileSender::FileSender(const Options& gateway, std::string_view receiver,
                       FileSenderOptions options) {
    if (options.hash != "sha256" && options.hash != "md5") {
        throw std::invalid_argument("the hash must be sha256 or md5");
    }
    loop_ = std::make_unique<FileSendLoop>(gateway, receiver, std::move(options));
}

FileSender::~FileSender() = default;

FileResult FileSender::send(const std::string& path, std::string_view name) {
    FileResult result{.name = name.empty() ? path.substr(path.rfind('/') + 1) : std::string(name)};
    try {
        result = loop_->send(path, result.name);
    } catch (const Error&) {
        throw;
    } catch (const std::runtime_error& error) {
        result.reason = error.what(); // The file could not be read.
    }
    result.peer = receiver();
    return result;
}

void FileSender::stop() noexcept {
    loop_->stop();
}

std::string FileSender::receiver() const {
    return loop_->node();
}

} // namespace trunkline::client
