#include "ctrl/net/handshake_queue.hh"

namespace trunkline::ctrl {
namespace {

constexpr std::size_t handshakes_max = 1024;
constexpr std::size_t handshakes_min = 8; // A link's lanes come together.
constexpr std::size_t first_record_bytes_max = 4 * kib;

/// Nothing for a link, which may have any descriptor that there is.
std::optional<DescriptorUse> use_of(const wire::RecordHeader& first) {
    if (first.kind == wire::RecordKind::link_message) {
        return std::nullopt;
    }
    return wire::ConnectionRole{first.flags} == wire::ConnectionRole::control
               ? DescriptorUse::control
               : DescriptorUse::data;
}

std::string out_of_descriptors() {
    return "the gateway has reached its limit of " + std::to_string(descriptor_limit()) +
           " open files";
}

} // namespace

void HandshakeQueue::listen(Descriptor listener, const std::function<Handshake(Socket)>& begin) {
    acceptors_.emplace_back(loop_, std::move(listener),
                            [this, begin](Socket socket) { add(begin(std::move(socket))); });
}

void HandshakeQueue::add(Handshake handshake) {
    const int socket = handshake.connection->fd();
    const Id id = next_id_++;
    // A flood on one port must leave descriptors for the others.
    if (entries_.size() >= std::min(handshakes_max, descriptor_limit() / 4)) {
        take(shares_.first_to_go()).on_failure(Refusal::limit, "too many handshakes are under way");
    } else if (entries_.size() >= handshakes_min && !has_room_beside(socket)) {
        take(shares_.first_to_go()).on_failure(Refusal::limit, out_of_descriptors());
    }
    shares_.add(id, SourceShares::source_of(socket));
    Entry& entry = entries_.try_emplace(id, loop_, std::move(handshake)).first->second;
    Connection::Handlers handlers{entry.handshake.on_secure,
                                  [this, id](const wire::RecordHeader& header, Bytes body) {
                                      if (const auto done = take_for(id, use_of(header))) {
                                          done->on_first_record(header, body);
                                      }
                                  },
                                  [this, id](const std::string& reason) {
                                      const Handshake ended = take(id);
                                      ended.on_failure(*ended.connection->ending(), reason);
                                  }};
    if (entry.handshake.has_opening) {
        handlers.on_early_bytes = [this, id, &entry] {
            if (!entry.handshake.has_opening()) {
                return;
            }
            if (const auto done = take_for(id, DescriptorUse::data)) {
                done->on_opening();
            }
        };
    }
    entry.deadline.set(timeout_, [this, id] {
        const Handshake late = take(id);
        const std::string awaited = late.has_opening ? "no handshake" : "no hello";
        late.on_failure(Refusal::incomplete, awaited + " within handshake_timeout_ms");
    });
    entry.handshake.connection->attach(loop_, first_record_bytes_max, std::move(handlers));
}

Handshake HandshakeQueue::take(Id id) {
    Handshake handshake = std::move(entries_.at(id).handshake);
    entries_.erase(id);
    shares_.remove(id);
    handshake.connection->detach();
    return handshake;
}

/// A surplus client is refused only now, since it can be told why once its handshake is done.
std::optional<Handshake> HandshakeQueue::take_for(Id id, std::optional<DescriptorUse> use) {
    Handshake handshake = take(id);
    if (use && !may_keep(handshake.connection->fd(), *use)) {
        handshake.on_failure(Refusal::limit, out_of_descriptors());
        return std::nullopt;
    }
    return handshake;
}

} // namespace trunkline::ctrl
