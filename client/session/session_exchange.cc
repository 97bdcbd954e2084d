// The part of a Session that waits for answers, at once or a little at a time.

#include "client/session/session.hh"

#include <algorithm>

namespace trunkline::client {

/// Nothing, if it is still open at `until`. It steps at least once before it says so.
std::optional<std::string> Session::advance(Exchange& exchange, Time until) {
    for (bool has_stepped = false;; has_stepped = true) {
        if (std::optional<std::string> answer = exchange.check()) {
            return answer;
        }
        if (has_stepped && Clock::now() >= exchange.deadline) {
            throw Error(ErrorCode::timed_out, exchange.lateness);
        }
        if (has_stepped && Clock::now() >= until) {
            return std::nullopt;
        }
        exchange.session->step_towards_answer(std::min(exchange.deadline, until), exchange.action);
    }
}

std::string Session::await(Exchange exchange) {
    try {
        return *advance(exchange, never);
    } catch (const Error&) {
        exchange.abandon();
        throw;
    }
}

std::uint64_t Session::start(Exchange exchange) {
    const std::uint64_t unseen = exchange.session->changes_ - 1;
    started_.emplace(++last_started_, Started{std::move(exchange), unseen});
    return last_started_;
}

std::optional<std::string> Session::finish(std::uint64_t id, Time until) {
    const auto found = started_.find(id);
    if (found == started_.end()) {
        throw std::invalid_argument("that request has ended, or is another client's");
    }
    Started& started = found->second;
    try {
        if (std::optional<std::string> answer = advance(started.exchange, until)) {
            started_.erase(found);
            return answer;
        }
    } catch (const Error& error) {
        if (error.code() != ErrorCode::interrupted && error.code() != ErrorCode::must_reconnect) {
            abandon(id);
        }
        throw;
    }
    started.changes_seen = started.exchange.session->changes_;
    watch();
    return std::nullopt;
}

void Session::abandon(std::uint64_t id) {
    if (const auto started = started_.extract(id)) {
        started.mapped().exchange.abandon();
    }
}

} // namespace trunkline::client
