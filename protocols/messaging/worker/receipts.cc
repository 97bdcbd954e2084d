#include "protocols/messaging/worker/receipts.hh"

#include "gateway/session/client_session.hh"

namespace trunkline::gateway {

void Receipts::add(std::string_view token, Proof proof) {
    waiting_.push_back({std::pmr::string(token, waiting_.get_allocator()), proof,
                        proof == Proof::committed ? transactions_.commits() : ++last_serial_});
}

bool Receipts::is_flushed(std::uint64_t serial) {
    if (serial > covered_serial_) {
        if (!publisher_.begin_flush(wire::FlushLevel::stored)) {
            return false;
        }
        covered_serial_ = last_serial_;
    }
    if (const auto flushed = publisher_.take_flush_result()) {
        failure_ = failure_of(*flushed);
    }
    return !publisher_.is_flushing();
}

std::optional<Receipts::Due> Receipts::next() {
    if (waiting_.empty()) {
        return std::nullopt;
    }
    Waiting& first = waiting_.front();
    const bool needs_flush = first.proof == Proof::stored;
    if (needs_flush && !is_flushed(first.serial)) {
        return std::nullopt;
    }
    commit_failure_.clear();
    if (first.proof == Proof::committed) {
        const std::optional<dataplane::message::Flushed> outcome =
            transactions_.outcome_of(first.serial);
        if (!outcome) {
            return std::nullopt;
        }
        if (!outcome->has_succeeded()) {
            commit_failure_ = failure_of(*outcome).view();
        }
    }
    Due due{std::move(first.token), needs_flush ? failure_.view() : commit_failure_};
    waiting_.pop_front();
    return due;
}

} // namespace trunkline::gateway
