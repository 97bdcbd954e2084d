#pragma once

#include "base/os/socket_stream.hh"
#include "wire/record_reader.hh"
#include "wire/ring_file.hh"

namespace trunkline::client {

/// The client's end of the rings that it shares with a local gateway. Records are written where the
/// gateway reads them, and read where it wrote them. The socket carries only doorbells (one
/// byte that wakes the other side), and shows when the connection has closed.
class Rings {
public:
    /// Throws std::system_error.
    Rings(wire::RingFile file, SocketStream& socket);

    /// A larger record is copied, a part at a time.
    std::size_t in_place_bytes_max() const { return file_.ring_bytes() / 2; }

    /// Where the next bytes go. Empty once the connection has ended.
    MutableBytes room();
    void commit(std::size_t count);
    void flush();

    /// These three work as in wire::RecordReader.
    bool read();
    std::optional<wire::Record> next_record();
    bool is_broken() const { return is_broken_; }

    /// Shows the gateway that the program is reading, though the ring may not move for a while.
    void note_event_taken() {
        file_.signals().events_taken.store(++events_taken_, std::memory_order_relaxed);
    }
    /// Why the gateway has closed the connection of a program that was not, if it has.
    std::string_view stall_reason() const {
        const wire::RingSignals& signals = file_.signals();
        return {signals.reason.data(),
                std::min<std::size_t>(signals.reason_bytes.load(std::memory_order_acquire),
                                      signals.reason.size())};
    }

    /// Asks the gateway to ring the doorbell once there is input, or `room_bytes` of room (0 if
    /// none is needed). False if there is no need to sleep.
    bool prepare_to_sleep(bool wants_input, std::size_t room_bytes);

private:
    bool take_in();
    bool gather_large();
    std::size_t next_record_bytes() const;
    void take_back_held();
    void give_back(std::size_t count);
    void move_held_aside();
    void release(std::size_t room_min);
    void drain_doorbells();
    void ring_doorbell();

    wire::RingFile file_;
    SocketStream& socket_;
    bool has_doorbell_failed_ = false;
    bool is_broken_ = false;
    std::uint32_t events_taken_ = 0;

    Mapping to_gateway_;
    wire::RingWriter writer_;

    /// The ring's first `held_` bytes belong to records that were given out. Those in the first
    /// `older_bytes_` refer to one lease and the rest to another, so that the ring moves on though
    /// a program always has one message in hand while it asks for the next.
    using Lease = std::shared_ptr<Mapping>;
    std::shared_ptr<Mapping> from_gateway_;
    std::shared_ptr<Lease> older_;
    std::shared_ptr<Lease> newer_;
    std::size_t older_bytes_ = 0;
    wire::RingReader reader_;
    std::size_t held_ = 0;
    std::size_t seen_ = 0; // The ring's bytes at the last read, `held_` included.
    std::size_t round_end_ = 0;

    std::shared_ptr<std::byte[]> large_;
    std::size_t large_capacity_ = 0;
    MutableBytes large_unfilled_;
    bool has_large_ = false;
};

} // namespace trunkline::client
