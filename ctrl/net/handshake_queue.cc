#include "ctrl/net/handshake_queue.hh"

namespace trunkline::ctrl {
namespace {

constexpr std::size_t handshakes_max = 1024;
constexpr std::size_t first_record_bytes_max = 4 * kib;

} // namespace

void HandshakeQueue::listen(Descriptor listener, const std::function<Handshake(Socket)>& begin) {
    acceptors_.emplace_back(loop_, std::move(listener),
                            [this, begin](Socket socket) { add(begin(std::move(socket))); });
}

void HandshakeQueue::add(Handshake handshake) {
    if (entries_.size() == handshakes_max) {
        take(entries_.begin()).on_failure(Refusal::limit, "too many handshakes are under way");
    }
    const auto entry = entries_.emplace(entries_.end(), loop_, std::move(handshake));
    Connection::Handlers handlers{entry->handshake.on_secure,
                                  [this, entry](const wire::RecordHeader& header, Bytes body) {
                                      take(entry).on_first_record(header, body);
                                  },
                                  [this, entry](const std::string& reason) {
                                      const Handshake ended = take(entry);
                                      ended.on_failure(*ended.connection->ending(), reason);
                                  }};
    if (entry->handshake.has_opening) {
        handlers.on_early_bytes = [this, entry] {
            if (entry->handshake.has_opening()) {
                take(entry).on_opening();
            }
        };
    }
    entry->deadline.set(timeout_, [this, entry] {
        const std::string awaited = entry->handshake.has_opening ? "no handshake" : "no hello";
        take(entry).on_failure(Refusal::incomplete, awaited + " within handshake_timeout_ms");
    });
    entry->handshake.connection->attach(loop_, first_record_bytes_max, std::move(handlers));
}

Handshake HandshakeQueue::take(std::list<Entry>::iterator entry) {
    Handshake handshake = std::move(entry->handshake);
    entries_.erase(entry);
    handshake.connection->detach();
    return handshake;
}

} // namespace trunkline::ctrl
