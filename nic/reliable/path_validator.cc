#include "nic/reliable/path_validator.hh"

namespace trunkline::nic::reliable {
namespace {

constexpr unsigned attempts_max = 6;

} // namespace

void PathValidator::handle_new_address(Time now, const Endpoint& from, const Rtt& rtt) {
    const bool is_candidate = candidate_ && candidate_->address == from;
    // Each candidate has time to answer, which also bounds the rate of challenges.
    if (now < replaceable_at_ || (is_candidate && challenge_at_ != never)) {
        return;
    }
    if (!is_candidate) {
        candidate_ = Token{from, random_()};
    }
    challenge_at_ = now;
    replaceable_at_ = now + rtt.probe_timeout();
    attempts_ = 0;
}

bool PathValidator::handle_response(std::uint64_t token) {
    if (!candidate_ || candidate_->value != token) {
        return false;
    }
    peer_ = candidate_->address;
    candidate_.reset();
    challenge_at_ = never;
    replaceable_at_ = {};
    return true;
}

PathValidator::Token PathValidator::take_challenge(Time now, const Rtt& rtt) {
    const Duration wait = rtt.backed_off(attempts_++);
    challenge_at_ = attempts_ < attempts_max ? now + wait : never;
    return *candidate_;
}

} // namespace trunkline::nic::reliable
