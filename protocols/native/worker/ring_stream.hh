#pragma once

#include "dataplane/port.hh"
#include "wire/ring_file.hh"

namespace trunkline::gateway::native {

/// The gateway's end of a local client's rings. The socket stays, to carry doorbells and to show
/// when the client has gone.
///
/// The client can change the rings at any moment, so bytes are only ever copied into or out of
/// them: all that is parsed is a private copy.
class RingStream final : public ByteStream, public dataplane::RingPoller {
public:
    RingStream(dataplane::Job& job, wire::RingFile file, ByteStream& socket);

    std::size_t read(MutableBytes into) override;
    std::size_t writable() const override;
    void write(Bytes bytes) override;
    void flush() override;
    std::string_view end_reason() const override { return socket_.end_reason(); }

    /// How much read() has for certain, whatever the client does next.
    std::size_t readable() const { return readable_; }

    /// True for good once a cursor has made no sense.
    bool is_broken() const { return is_broken_; }

    /// True if the program has taken an event since the last call.
    bool take_progress();
    /// Tells the client why it is closed, ahead of all that it has yet to read.
    void tell_reason(std::string_view reason);

    std::size_t capacity() const { return 2 * file_.ring_bytes(); }
    /// True if the rings have pages that shrink() could give back.
    bool has_grown() const { return has_grown_; }
    void shrink();

    /// Around each turn of the job. The second says whether the poller has anything to watch for.
    void begin_turn();
    bool end_turn();

private:
    bool has_news() const override;
    void ask_for_doorbell() override;
    void look_for_more();
    void ring_doorbell();

    wire::RingFile file_;
    Mapping from_client_;
    Mapping to_client_;
    wire::RingReader reader_;
    wire::RingWriter writer_;
    ByteStream& socket_;
    std::size_t readable_ = 0;
    bool has_read_ = false;
    bool awaits_bytes_ = false;
    mutable bool awaits_room_ = false;
    bool is_broken_ = false;
    bool has_ended_ = false;
    bool has_grown_ = false;
    std::uint32_t events_taken_ = 0;
};

} // namespace trunkline::gateway::native
