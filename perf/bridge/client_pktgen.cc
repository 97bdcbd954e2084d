#include "perf/bridge/client_pktgen.hh"

#include "base/time.hh"

#include <trunkline/client.hh>

#include <utility>

namespace trunkline::perf {

void run_client_source(const Attachment& attachment, const Plan& plan, std::uint64_t frames_max,
                       Board& board) {
    client::Client gateway(
        {.socket_path = attachment.socket_path, .shared_memory = attachment.shared_memory});
    Pacer pacer(board.timetable);
    std::uint64_t number = 0;
    const client::BodyWriter write = [&number](MutableBytes body) { fill_body(number, 0, body); };
    for (; number < frames_max && !board.should_stop; ++number) {
        if (plan.frames_per_s > 0) {
            pacer.wait_until(plan.due(number));
        }
        const std::string key(1, static_cast<char>(plan.key_of(number))); // ASCII is its own hash.
        gateway.publish_in_place(
            attachment.topic, plan.size_of(number), write,
            {.key = plan.is_keyless ? std::nullopt : std::optional<std::string_view>(key),
             .more = plan.frames_per_s == 0});
    }
    board.frames_sent.set(number);
    gateway.flush();
    gateway.publish(attachment.topic, std::to_string(number), {.text = true});
    gateway.flush();
    board.is_flushed = true;
}

void run_client_sink(const Attachment& attachment, const Plan& plan, Duration patience,
                     Board& board, void (*on_subscribed)()) {
    client::Client gateway(
        {.socket_path = attachment.socket_path, .shared_memory = attachment.shared_memory});
    gateway.subscribe(attachment.topic);
    board.is_listening = true;
    on_subscribed();

    Checker checker(plan, &board.timetable);
    std::optional<std::uint64_t> sent;
    Duration last_arrival{};
    while (!sent || (checker.tally().frames < *sent && checker.tally().gaps == 0)) {
        const auto event = gateway.receive(std::chrono::ceil<client::Timeout>(patience));
        if (!event) {
            break;
        }
        if (const auto* message = std::get_if<client::Message>(&*event); message == nullptr) {
            checker.note_gap();
        } else if (message->is_text()) {
            sent = std::stoull(std::string(message->text()));
            board.frames_sent.set(*sent);
            board.is_flushed = true;
        } else {
            checker.check(message->key_hash(), message->body());
        }
        board.post(checker.tally());
        const Duration now = coarse_clock();
        if (const Duration before = std::exchange(last_arrival, now);
            before != Duration{} && !sent) {
            board.note_pause(now - before);
        }
    }
}

} // namespace trunkline::perf
