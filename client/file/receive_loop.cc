#include "base/os/random.hh"
#include "client/file/disk.hh"
#include "client/file/receiver.hh"
#include "client/transport/waiter.hh"
#include "wire/wildcard.hh"

namespace trunkline::client {

/// Runs a file::Receiver on a Client.
class FileReceiveLoop {
public:
    FileReceiveLoop(const Options& gateway, const std::string& folder, FileReceiverOptions options)
        : options_(std::move(options)),
          name_default_(gateway.address.empty() ? file::receiver_name_default : ""),
          client_(gateway),
          folder_(folder, options_.overwrite ? IfPresent::replace : IfPresent::fail),
          receiver_(folder_, "", options_.window_bytes,
                    [this](const FileResult& result) { report(result); }) {}

    std::string attach(std::string_view name) {
        std::string node = client_.attach(name.empty() ? name_default_ : name);
        // A second subscription would deliver each part twice.
        if (!subscription_) {
            // The number makes parts that were meant for an earlier receiver go nowhere. Access
            // rules go by the node id.
            std::string topic =
                std::string(wire::file_topic_prefix) + std::to_string(random_u64()) + "." + node;
            std::ranges::replace_if(topic, [](char c) { return c == '*' || c == '>'; }, '_');
            subscription_ = client_.subscribe(topic).id;
            receiver_.set_topic(std::move(topic));
        }
        return node;
    }

    void run() {
        ended_ = 0;
        for (Time sweep_at = Clock::now(); !is_stopped_;) {
            if (Clock::now() >= sweep_at) {
                folder_.sweep();
                sweep_at = Clock::now() + sweep_interval;
            }
            const Time due = std::min(receiver_.advance(Clock::now()), sweep_at);
            if (options_.count > 0 && ended_ >= options_.count) {
                return;
            }
            if (options_.on_progress) {
                options_.on_progress(receiver_.progress());
            }
            if (const auto event =
                    client_.receive(std::chrono::ceil<Timeout>(due - Clock::now()))) {
                std::visit([this](const auto& content) { take(content); }, *event);
            }
        }
    }

    void stop() noexcept {
        is_stopped_ = true;
        client_.interrupt();
    }

private:
    static constexpr Duration sweep_interval = std::chrono::hours(1);

    static std::optional<std::uint64_t> long_property(const Message& message,
                                                      std::string_view name) {
        const std::optional<PropertyValue> value = message.property(name);
        const auto* number = value ? std::get_if<std::int64_t>(&*value) : nullptr;
        return number != nullptr ? std::optional<std::uint64_t>(*number) : std::nullopt;
    }

    void take(const Message& message) {
        const auto stream = long_property(message, file::stream_property);
        const auto offset = long_property(message, file::offset_property);
        if (stream && offset) {
            const std::uint64_t hole = long_property(message, file::hole_property).value_or(0);
            receiver_.on_part({*stream, *offset, message.body(), hole}, Clock::now());
        }
    }

    /// The parts' offsets show what is missing, and of which file.
    static void take(const Gap& /*gap*/) {}

    void take(const Call& call) {
        file::Request request;
        try {
            if (call.action != file::action) {
                throw std::runtime_error("this agent only receives files");
            }
            request = file::decode_request(call.payload);
        } catch (const std::runtime_error& error) {
            client_.fail(call, error.what());
            return;
        }
        receiver_.on_request(
            request, call.caller,
            [this, call](const file::Status& status) { client_.answer(call, encode(status)); },
            Clock::now());
    }

    void report(const FileResult& result) {
        ended_ += file::is_final(result.state) ? 1 : 0;
        if (options_.on_result) {
            options_.on_result(result);
        }
    }

    FileReceiverOptions options_;
    std::string_view name_default_;
    Client client_;
    file::Folder folder_;
    std::optional<SubscriptionId> subscription_;
    file::Receiver receiver_;
    std::uint64_t ended_ = 0;
    std::atomic<bool> is_stopped_{false};
};

FileReceiver::FileReceiver(const Options& gateway, const std::string& folder,
                           FileReceiverOptions options) {
    if (options.window_bytes < mib) {
        throw std::invalid_argument("a receiver's window must be at least 1 MiB");
    }
    loop_ = std::make_unique<FileReceiveLoop>(gateway, folder, std::move(options));
}

FileReceiver::~FileReceiver() = default;

std::string FileReceiver::attach(std::string_view name) {
    return loop_->attach(name);
}

void FileReceiver::run() {
    until_interrupted([this] { loop_->run(); });
}

void FileReceiver::stop() noexcept {
    loop_->stop();
}

} // namespace trunkline::client
