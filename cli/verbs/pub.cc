#include "base/bytes.hh"
#include "base/memory/read_buffer.hh"
#include "base/os/descriptor.hh"
#include "cli/output/output.hh"
#include "cli/verbs/property_flag.hh"
#include "cli/verbs/topic_hint.hh"
#include "cli/verbs/verbs.hh"
#include "wire/destination.hh"

#include <poll.h>
#include <unistd.h>

namespace trunkline::cli {
namespace {

/// Standard input, with room for the largest frame and one more read.
class Input {
public:
    /// Blocks until there is more, and returns false at the end.
    bool read() {
        for (;;) {
            const ssize_t count = ::read(STDIN_FILENO, buffer_.room().data(), read_bytes);
            if (count >= 0) {
                buffer_.commit(count);
                return count > 0;
            }
            require_success(errno == EAGAIN, "cannot read the input");
            has_more(-1);
        }
    }

    static bool has_more(int within_ms = 0) {
        pollfd input{STDIN_FILENO, POLLIN, 0};
        return ::poll(&input, 1, within_ms) > 0;
    }

    std::string_view held() const { return text_of(buffer_.unparsed()); }

    /// Drops all but `rest`, which is the end of held().
    void keep(std::string_view rest) { buffer_.consume(held().size() - rest.size()); }

private:
    static constexpr std::size_t read_bytes = 256 * kib;

    ReadBuffer buffer_{client::body_bytes_max + read_bytes};
};

client::PublishOptions options_from(const PubArguments& arguments) {
    client::PublishOptions options = arguments.options;
    options.key = arguments.key;
    options.kind = arguments.is_for_queue ? client::Kind::queue : client::Kind::topic;
    options.text = !arguments.whole && arguments.chunk_bytes == 0;
    for (const std::string& flag : arguments.properties) {
        options.properties.push_back(parse_property(flag));
    }
    return options;
}

/// Frames are gathered only with others from the same read, so none waits for more input.
class Publisher {
public:
    Publisher(const client::Options& gateway, const PubArguments& arguments)
        : topic_(arguments.topic), options_(options_from(arguments)),
          is_stored_enough_(arguments.is_stored_enough), is_transaction_(arguments.is_transaction),
          client_(gateway) {
        if (arguments.is_reply) {
            const auto to = wire::Destination::parse(arguments.topic, wire::path_spelling);
            if (!to) {
                throw std::invalid_argument(
                    "a JMSReplyTo starts with /queue/, /topic/ or /remote-temp-");
            }
            options_.kind = static_cast<client::Kind>(to->kind);
            topic_ = to->bare_name;
        }
        if (arguments.is_request) {
            replies_ = client_.subscribe_temporary().destination;
            options_.reply_to = &replies_;
        }
        if (is_transaction_) {
            client_.begin();
        }
    }

    void publish_lines() {
        for (std::size_t searched = 0; input_.read(); searched = input_.held().size()) {
            std::string_view rest = input_.held();
            for (std::size_t end = rest.find('\n', searched); end != std::string_view::npos;) {
                const std::string_view line = rest.substr(0, end);
                rest.remove_prefix(end + 1);
                end = rest.find('\n');
                require_fits(line, "a line");
                publish(line, end != std::string_view::npos);
            }
            require_fits(rest, "a line");
            input_.keep(rest);
        }
        publish_rest();
    }

    void publish_chunks(std::size_t chunk_bytes) {
        while (input_.read()) {
            std::string_view rest = input_.held();
            while (rest.size() >= chunk_bytes) {
                publish(rest.substr(0, chunk_bytes), rest.size() >= 2 * chunk_bytes);
                rest.remove_prefix(chunk_bytes);
            }
            input_.keep(rest);
            if (!Input::has_more()) {
                publish_rest();
            }
        }
        publish_rest();
    }

    void publish_whole() {
        while (input_.read()) {
            require_fits(input_.held(), "the input");
        }
        publish(input_.held(), false);
    }

    void flush() { is_stored_enough_ ? client_.flush_stored() : client_.flush(); }
    void finish() { is_transaction_ ? client_.commit() : flush(); }

    void print_replies(client::Timeout timeout) {
        Output output;
        for (std::uint64_t replies = 0; replies < frames_; ++replies) {
            const std::optional<client::Event> event = client_.receive(timeout);
            const auto* reply = event ? std::get_if<client::Message>(&*event) : nullptr;
            if (reply == nullptr) {
                throw std::runtime_error(std::to_string(replies) + " of " +
                                         std::to_string(frames_) + " replies came");
            }
            output.write(reply->text());
            output.write(reply->is_text() ? "\n" : "");
            output.flush();
            client_.settle(*reply);
        }
    }

private:
    void publish(std::string_view body, bool more) {
        options_.more = more;
        client_.publish(topic_, body, options_);
        ++frames_;
    }

    void publish_rest() {
        if (!input_.held().empty()) {
            publish(input_.held(), false);
            input_.keep({});
        }
    }

    void require_fits(std::string_view body, const char* what) {
        if (body.size() > client::body_bytes_max) {
            flush(); // What came before it is still delivered, unless it is a transaction.
            throw std::runtime_error(std::string(what) +
                                     " is over the limit of 64 MiB for one frame: use --chunk");
        }
    }

    std::string topic_;
    client::PublishOptions options_;
    bool is_stored_enough_;
    bool is_transaction_;
    client::Destination replies_;
    std::uint64_t frames_ = 0;
    client::Client client_;
    Input input_;
};

} // namespace

void pub(const client::Options& gateway, const PubArguments& arguments) {
    if (!arguments.is_reply) {
        hint_at_spelling(arguments.topic);
    }
    Publisher publisher(gateway, arguments);
    if (arguments.whole) {
        publisher.publish_whole();
    } else if (arguments.chunk_bytes > 0) {
        publisher.publish_chunks(arguments.chunk_bytes);
    } else {
        publisher.publish_lines();
    }
    publisher.finish();
    if (arguments.is_request) {
        publisher.print_replies(arguments.reply_timeout);
    }
}

} // namespace trunkline::cli
