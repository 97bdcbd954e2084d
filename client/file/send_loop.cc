#include "base/os/random.hh"
#include "base/overloaded.hh"
#include "client/file/disk.hh"
#include "client/file/folder_listing.hh"
#include "client/file/sender.hh"
#include "client/file/stream_copy.hh"
#include "client/transport/waiter.hh"

#include <fcntl.h>

#include <filesystem>
#include <thread>

namespace trunkline::client {
namespace {

class NoContent final : public file::ReadableFile {
public:
    std::uint64_t size() const override { return 0; }
    void read(std::uint64_t /*offset*/, MutableBytes /*into*/) override {}
};

} // namespace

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

    FileResult send_file(const std::string& path, const std::string& name, int flags = 0) {
        return result_of(name,
                         [&] { return transfer(file::DiskFile(AT_FDCWD, path, flags), name); });
    }

    FileResult send_entry(const file::FolderEntry& entry) {
        if (!entry.fault.empty()) {
            return {.name = entry.name, .reason = entry.fault, .peer = node_};
        }
        if (!file::is_folder_name(entry.name)) {
            return send_file(entry.path, entry.name, O_NOFOLLOW);
        }
        return result_of(entry.name, [&] {
            NoContent none;
            return transfer({entry.name, 0, options_.hash, entry.mode}, none);
        });
    }

    FileResult send_stream(int stream, const std::string& name) {
        return result_of(name, [&] {
            await_receiver();
            return transfer(
                file::DiskFile(file::as_regular_file(stream, [this] { require_running(); })), name);
        });
    }

    void stop() noexcept {
        is_stopped_ = true;
        client_.interrupt();
    }

    const std::string& node() const { return node_; }

private:
    static constexpr Timeout cancel_timeout{500};

    FileResult result_of(const std::string& name, const std::function<FileResult()>& send) const {
        FileResult result{.name = name, .reason = std::string(file::path_error(name))};
        try {
            result = result.reason.empty() ? send() : result;
        } catch (const Error&) {
            throw;
        } catch (const std::runtime_error& error) {
            result.reason = error.what(); // The file could not be read.
        }
        result.peer = node_;
        return result;
    }

    FileResult transfer(file::DiskFile source, const std::string& name) {
        if (file::is_folder_name(name)) {
            throw std::runtime_error("a file's name cannot end in a slash");
        }
        return transfer({name, source.size(), options_.hash, source.mode(), source.identity(),
                         source.hole_bytes()},
                        source);
    }

    file::Sender sender_of(const file::Offer& offer, file::ReadableFile& source) const {
        const std::uint64_t transfer = random_u64() >> 11U; // Any JSON reader holds 53 bits.
        const Duration timeout =
            std::min(options_.timeout, std::chrono::floor<Timeout>(Duration::max()));
        return {transfer, offer, source, timeout, Clock::now()};
    }

    FileResult transfer(const file::Offer& offer, file::ReadableFile& source) {
        file::Sender sender = sender_of(offer, source);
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

    /// A pipe can be read only once, so it is not read for nobody. Leaving a transfer that never
    /// began gets an answer and changes nothing.
    void await_receiver() {
        NoContent none;
        file::Sender probe = sender_of({}, none);
        while (!has_answered_) {
            require_running();
            const file::Sender::Step step = probe.next(Clock::now());
            if (const auto* pause = std::get_if<file::Sender::Pause>(&step)) {
                std::this_thread::sleep_until(pause->until);
            } else {
                ask(probe.cancel_request(), probe);
            }
        }
    }

    void require_running() const {
        if (is_stopped_) {
            throw Error(ErrorCode::interrupted, "interrupted");
        }
    }

    void take_step(file::Sender& sender) {
        require_running();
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
        PublishOptions options{
            .key = key,
            .properties = {{file::stream_property, static_cast<std::int64_t>(part.stream)},
                           {file::offset_property, static_cast<std::int64_t>(part.offset)}}};
        if (part.hole_bytes > 0) {
            options.properties.push_back(
                {file::hole_property, static_cast<std::int64_t>(part.hole_bytes)});
        }
        try {
            client_.publish(topic, part.data, options);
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

std::string file_base_name(const std::string& path) {
    std::filesystem::path named = path.substr(0, path.find_last_not_of('/') + 1);
    if (std::error_code ignored; named.filename() == "." || named.filename() == "..") {
        named = std::filesystem::canonical(named, ignored);
    }
    return named.has_filename() ? named.filename().string() : path;
}

FileSender::FileSender(const Options& gateway, std::string_view receiver,
                       FileSenderOptions options) {
    if (options.hash != "sha256" && options.hash != "md5") {
        throw std::invalid_argument("the hash must be sha256 or md5");
    }
    loop_ = std::make_unique<FileSendLoop>(gateway, receiver, std::move(options));
}

FileSender::~FileSender() = default;

FileResult FileSender::send(const std::string& path, std::string_view name) {
    return loop_->send_file(path, name.empty() ? file_base_name(path) : std::string(name));
}

bool FileSender::send_folder(const std::string& path, std::string_view name,
                             const std::function<void(const FileResult&)>& on_result) {
    bool has_all_arrived = true;
    for (const file::FolderEntry& entry :
         file::list_folder(path, name.empty() ? file_base_name(path) : std::string(name))) {
        const FileResult result = loop_->send_entry(entry);
        const bool has_failed = result.state == FileState::failed;
        has_all_arrived &= !has_failed;
        if (on_result && (has_failed || !file::is_folder_name(entry.name))) {
            on_result(result);
        }
        if (has_failed && entry.path == path) {
            break; // All within it would fail for the same reason.
        }
    }
    return has_all_arrived;
}

FileResult FileSender::send_stream(int descriptor, std::string_view name) {
    return loop_->send_stream(descriptor, std::string(name));
}

void FileSender::stop() noexcept {
    loop_->stop();
}

std::string FileSender::receiver() const {
    return loop_->node();
}

} // namespace trunkline::client
