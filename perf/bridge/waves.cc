#include "perf/bridge/client_pktgen.hh"

#include <trunkline/client.hh>

#include <future>
#include <iostream>

namespace trunkline::perf {
namespace {

class Waves {
public:
    Waves(const Attachment& source, const Plan& plan, const WaveOptions& options)
        : topic_(source.topic), plan_(plan), wave_frames_(options.frames),
          publisher_({.socket_path = source.socket_path}) {
        for (const std::string& path : options.sink_paths) {
            for (unsigned i = 0; i < options.subscribers; ++i) {
                sinks_.push_back({client::Client({.socket_path = path}), Checker(plan)});
            }
        }
        // Side by side, since each waits for the whole mesh to confirm.
        std::vector<std::future<client::Subscription>> answers;
        answers.reserve(sinks_.size());
        for (Sink& sink : sinks_) {
            answers.push_back(
                std::async(std::launch::async, [&] { return sink.gateway.subscribe(topic_); }));
        }
        for (auto& answer : answers) {
            answer.get();
        }
    }

    /// Returns the frames published.
    std::uint64_t run_for(Duration duration) {
        const std::uint64_t first = sent_;
        for (const Time end = Clock::now() + duration; Clock::now() < end;) {
            publish();
            for (Sink& sink : sinks_) {
                check(sink);
            }
        }
        return sent_ - first;
    }

private:
    struct Sink {
        client::Client gateway;
        Checker checker;
    };

    void publish() {
        const client::BodyWriter write = [this](MutableBytes body) { fill_body(sent_, 0, body); };
        for (unsigned left = wave_frames_; left-- > 0; ++sent_) {
            const std::string key(1, static_cast<char>(plan_.key_of(sent_)));
            publisher_.publish_in_place(topic_, plan_.size_of(sent_), write,
                                        {.key = key, .more = left > 0});
        }
    }

    void check(Sink& sink) const {
        for (unsigned i = 0; i < wave_frames_; ++i) {
            const auto event = sink.gateway.receive(std::chrono::seconds(30));
            const auto* message = event ? std::get_if<client::Message>(&*event) : nullptr;
            if (message == nullptr) {
                throw std::runtime_error("a subscriber missed frames");
            }
            sink.checker.check(message->key_hash(), message->body());
        }
        if (sink.checker.tally().frames != sent_ || sink.checker.tally().reordered > 0) {
            throw std::runtime_error("a frame was duplicated, reordered or corrupt");
        }
    }

    std::string topic_;
    Plan plan_;
    unsigned wave_frames_;
    client::Client publisher_;
    std::vector<Sink> sinks_;
    std::uint64_t sent_ = 0;
};

void log_and_pause(const std::string& text) {
    std::cerr << text << '\n';
    std::string ignored;
    std::getline(std::cin, ignored);
}

} // namespace

void run_waves(const Attachment& source, const Plan& plan, const WaveOptions& options,
               Duration duration) {
    Waves waves(source, plan, options);
    // Twice round a client's ring, so that no first touch of a page is timed.
    for (std::uint64_t frames = 0; frames * plan.sizes.front() < 2 * mib;) {
        frames += waves.run_for(duration / 2);
    }
    log_and_pause("warm");
    log_and_pause(std::to_string(waves.run_for(duration)) + " frames");
}

} // namespace trunkline::perf
