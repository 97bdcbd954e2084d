#include "protocols/messaging/worker/receipts.hh"

#include "gateway/session/client_session.hh"

namespace trunkline::gateway {

void Receipts::add(std::string_view token, Proof proof) {
    waiting_.push_back({std::pmr::string(token, waiting_.get_allocator()), proof, ++last_serial_});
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
    Due due{std::move(first.token), needs_flush ? failure_.view() : ""};
    waiting_.pop_front();
    return due;
}

} // namespace trunkline::gateway
