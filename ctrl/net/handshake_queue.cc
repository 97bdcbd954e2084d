#include "ctrl/net/handshake_queue.hh"

namespace trunkline::ctrl {
namespace {

constexpr std::size_t guests_max = 1024;
constexpr std::size_t first_record_bytes_max = 4 * kib;

Refusal refusal_of(const Connection& ended, const std::string& reason) {
    if (ended.is_over_limit()) {
        return Refusal::limit;
    }
    if (reason == closed_by_peer) {
        return Refusal::incomplete;
    }
    return ended.can_send() ? Refusal::malformed : Refusal::tls;
}

} // namespace

void HandshakeQueue::admit(Visit visit) {
    if (guests_.size() == guests_max) {
        dismiss(guests_.begin()).on_failure(Refusal::limit, "too many handshakes are under way");
    }
    const auto guest = guests_.emplace(guests_.end(), loop_, std::move(visit));
    guest->deadline.set(timeout_, [this, guest] {
        dismiss(guest).on_failure(Refusal::incomplete, "no hello within handshake_timeout_ms");
    });
    guest->visit.connection->attach(loop_, first_record_bytes_max,
                                    {guest->visit.on_secure,
                                     [this, guest](const wire::RecordHeader& header, Bytes body) {
                                         dismiss(guest).on_first_record(header, body);
                                     },
                                     [this, guest](const std::string& reason) {
                                         const Visit ended = dismiss(guest);
                                         ended.on_failure(refusal_of(*ended.connection, reason),
                                                          reason);
                                     }});
}

HandshakeQueue::Visit HandshakeQueue::dismiss(Guests::iterator guest) {
    Visit visit = std::move(guest->visit);
    guests_.erase(guest);
    visit.connection->detach();
    return visit;
}

} // namespace trunkline::ctrl
