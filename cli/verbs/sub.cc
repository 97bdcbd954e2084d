#include "base/bytes.hh"
#include "cli/output/json.hh"
#include "cli/output/output.hh"
#include "cli/stop_signals.hh"
#include "cli/verbs/topic_hint.hh"
#include "cli/verbs/verbs.hh"

namespace trunkline::cli {
namespace {

Json to_json(const client::Message& message) {
    Json object = {{"type", "frame"},
                   {"topic", message.topic()},
                   {"key_hash", message.key_hash()},
                   {"priority", message.priority()},
                   {"properties", Json::object()}};
    for (const client::Property& property : message.properties()) {
        object["properties"][std::string(property.name)] =
            std::visit([](auto value) { return Json(value); }, property.value);
    }
    if (message.is_redelivered()) {
        object["redelivered"] = true;
        object["delivery_count"] = message.delivery_count();
    }
    if (message.is_retained()) {
        object["retained"] = true;
    }
    if (const auto expiry = message.expires_at_ms()) {
        object["expires_at_ms"] = *expiry;
    }
    return with_body(std::move(object), message.text(), message.is_text());
}

Json to_json(const client::Gap& gap) {
    return {{"type", "gap"},
            {"cause", to_string(gap.cause)},
            {"frames", gap.frames ? Json(*gap.frames) : Json()},
            {"origin", gap.origin},
            {"reason", gap.reason}};
}

std::string describe(const client::Gap& gap) {
    std::string line = "gap: ";
    if (gap.frames) {
        line += gap.cause == client::GapCause::too_slow ? "missed " : "missed up to ";
        line += std::to_string(*gap.frames) + (*gap.frames == 1 ? " frame" : " frames");
    } else {
        line += "may have missed frames";
    }
    line += gap.origin.empty() ? "" : " from " + gap.origin;
    line.append(" (").append(to_string(gap.cause));
    return line + (gap.reason.empty() ? "" : ": " + gap.reason) + ")";
}

class Subscriber {
public:
    Subscriber(const client::Options& gateway, const SubArguments& arguments)
        : arguments_(arguments), client_(gateway) {}

    int run() {
        try {
            subscribe();
            copy_frames();
        } catch (const client::Error& error) {
            if (error.code() != client::ErrorCode::interrupted) {
                flush();
                throw;
            }
        }
        flush();
        await_settlements();
        return has_missed_ ? exit_failure : exit_success;
    }

private:
    void subscribe() {
        client::SubscribeOptions options = arguments_.options;
        options.when_behind = arguments_.drop ? client::WhenBehind::drop : client::WhenBehind::wait;
        client::QueueOptions queue = arguments_.queue;
        queue.selector = options.selector;
        // Other consumers can have what it will not want.
        queue.prefetch = std::min<std::int64_t>(
            queue.prefetch, arguments_.count > 0 ? arguments_.count : INT64_MAX);
        const client::Subscription made =
            arguments_.browses       ? client_.browse(arguments_.topic, queue)
            : arguments_.is_of_queue ? client_.subscribe_queue(arguments_.topic, queue)
            : !arguments_.durable_name.empty()
                ? client_.subscribe_durable(arguments_.durable_name, arguments_.topic, options)
                : client_.subscribe(arguments_.topic, options);
        subscription_ = made.id;
        tell("subscribed to " + arguments_.topic);
        for (const std::string& gateway : made.unconfirmed) {
            tell("not confirmed by " + gateway);
        }
    }

    bool settles() const {
        return !arguments_.durable_name.empty() || (arguments_.is_of_queue && !arguments_.browses);
    }
    bool has_browsed() const { return arguments_.browses && !client_.is_browsing(subscription_); }

    /// A frame is settled once it is written out.
    void flush() {
        output_.flush();
        if (const auto written = std::exchange(unsettled_, std::nullopt);
            written && output_.is_open()) {
            client_.settle_through(*written);
        }
        unsettled_bytes_ = 0;
    }

    /// So that the next reader does not get those frames again, even one that starts at once.
    void await_settlements() {
        if (settles()) {
            client_.unsubscribe(subscription_);
            try {
                client_.flush(std::chrono::seconds(2));
            } catch (const client::Error&) { // NOLINT(bugprone-empty-catch): they come again.
            }
        }
    }

    void copy_frames() {
        while (!has_enough() && !stop_.was_asked() && output_.is_open()) {
            std::optional<client::Event> event = client_.receive(client::Timeout::zero());
            if (!event) {
                flush();
                if (stop_.was_asked() || !output_.is_open() || has_browsed()) {
                    return;
                }
                event = client_.receive(arguments_.silence_max);
            }
            if (!event) {
                note_silence();
                return;
            }
            if (const auto* message = std::get_if<client::Message>(&*event)) {
                show(*message);
                if (settles()) {
                    unsettled_ = *message;
                    unsettled_bytes_ += message->body().size() + 64;
                }
                if (unsettled_bytes_ >= 32 * kib) {
                    flush();
                }
            } else {
                show(std::get<client::Gap>(*event));
            }
        }
    }

    bool has_enough() const {
        return (arguments_.count > 0 && frames_ >= arguments_.count) ||
               (arguments_.bytes > 0 && bytes_ >= arguments_.bytes);
    }

    void note_silence() {
        if (stop_.was_asked() || has_browsed()) {
            return;
        }
        if (!client_.is_connected()) {
            tell("timed out without a connection to the gateway");
            has_missed_ = true;
        } else if (arguments_.count > 0 || arguments_.bytes > 0) {
            tell(std::string("timed out after ").append(std::to_string(frames_)) + " frames and " +
                 std::to_string(bytes_) + " bytes");
            has_missed_ = true;
        }
    }

    void show(const client::Message& message) {
        ++frames_;
        bytes_ += std::ssize(message.body());
        if (arguments_.as_json) {
            output_.write(json_line(to_json(message)));
            return;
        }
        output_.write(message.text());
        if (message.is_text() && !arguments_.raw) {
            output_.write("\n");
        }
    }

    void show(const client::Gap& gap) {
        has_missed_ = true;
        if (arguments_.as_json) {
            output_.write(json_line(to_json(gap)));
        }
        flush(); // On a terminal, the notice then stands where the frames are missing.
        tell(describe(gap));
    }

    const SubArguments& arguments_;
    client::Client client_;
    Output output_;
    StopSignals stop_{output_, [this] { client_.interrupt(); }};
    client::SubscriptionId subscription_{};
    std::optional<client::Message> unsettled_; // The last that went to the output.
    std::size_t unsettled_bytes_ = 0;
    std::int64_t frames_ = 0;
    std::int64_t bytes_ = 0;
    bool has_missed_ = false;
};

} // namespace

int sub(const client::Options& gateway, const SubArguments& arguments) {
    hint_at_spelling(arguments.topic);
    return Subscriber(gateway, arguments).run();
}

} // namespace trunkline::cli
