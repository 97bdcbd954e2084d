#include "ctrl/lobby.hh"

namespace trunkline::ctrl {
namespace {

constexpr std::size_t guests_max = 1024;
constexpr std::size_t first_record_bytes_max = 4 * kib;

} // namespace

void Lobby::admit(Visit visit) {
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
                                         const bool in_tls =
                                             ended.connection->session() != nullptr &&
                                             !ended.connection->is_secure();
                                         const Refusal refusal = reason == wire::closed_by_peer
                                                                     ? Refusal::incomplete
                                                                 : in_tls ? Refusal::tls
                                                                          : Refusal::malformed;
                                         ended.on_failure(refusal, reason);
                                     }});
}

Lobby::Visit Lobby::dismiss(Guests::iterator guest) {
    Visit visit = std::move(guest->visit);
    guests_.erase(guest);
    visit.connection->detach();
    return visit;
}

} // namespace trunkline::ctrl
