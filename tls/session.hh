#pragma once

#include "base/byte_stream.hh"
#include "base/counter.hh"
#include "base/os/descriptor.hh"
#include "tls/context.hh"

struct ssl_st;
struct x509_store_ctx_st;

namespace trunkline::tls {

enum class Role : std::uint8_t { dialler, acceptor };

/// TLS 1.3 over any byte stream. Call handshake() whenever the stream below has news, until
/// it returns true or end_reason() is set; from then on the session is a byte stream itself.
///
/// Decrypted bytes can wait here while the stream below is empty, so read until read() comes up
/// short before waiting on that stream.
class alignas(cache_line_bytes) Session final : public ByteStream {
public:
    static constexpr std::size_t record_bytes = 16 * kib;
    /// Ours and OpenSSL's, once full records have passed both ways.
    static constexpr std::size_t memory_bytes = 80 * kib;

    Session(const Context& context, Role role, ByteStream& below);

    /// Takes one step without blocking, and flushes below. A dialler is done before the acceptor
    /// has judged its certificate, so it learns of a refusal from read() and end_reason().
    bool handshake();

    /// Before the handshake: the server's certificate must be for this DNS name or IP address.
    void expect_host(const std::string& host);

    /// Known once the handshake is complete. Among members, a dialler's peer is always a gateway.
    /// It is empty for a foreign server, and for a guest without a certificate.
    const Identity& peer() const { return peer_; }
    const CertChain& cert_chain() const { return cert_chain_; }

    /// Goes on over another stream, which continues the old one in both directions. Flush first.
    void move_to(ByteStream& below);

    /// Shows that `prover` knows `secret`, in hex digits that are of no use in another session or
    /// to the other role. Throws std::runtime_error before the handshake is complete.
    std::string prove(std::string_view secret, Role prover) const;
    bool verify(std::string_view secret, Role prover, std::string_view proof) const;

    /// How many records we send under one key.
    void rekey_every(std::uint64_t records);

    /// How often our sending key has changed. Any thread may ask.
    std::uint64_t key_updates() const { return key_updates_.get(); }

    std::size_t read(MutableBytes into) override;

    /// This much may be written in any number of pieces, if no flush() comes between them.
    std::size_t writable() const override;
    void write(Bytes bytes) override;
    void flush() override;
    std::string_view end_reason() const override;

private:
    /// Well under the 2^24.5 records that RFC 8446, section 5.5, allows AES-GCM.
    static constexpr std::uint64_t records_per_key_default = 1U << 23U;
    /// Early, so that a fault in key updates shows at once and not after 128 GiB.
    static constexpr std::uint64_t records_first_key = 16;

    static int check_certificate(int is_trusted, x509_store_ctx_st* chain);
    bool admit_peer(x509_store_ctx_st* chain);
    void send_record(Bytes plaintext);
    void send_stage();
    void fail();

    std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_;
    ByteStream* below_;
    Peers peers_;
    bool is_established_ = false;
    std::string_view failure_;
    std::uint64_t records_per_key_ = records_per_key_default;
    std::uint64_t records_left_ = records_first_key;
    Counter key_updates_;
    Identity peer_;
    CertChain cert_chain_;
    Trust trust_;
    std::string bad_names_; // What failure_ refers to, if the peer's names were the cause.
    std::size_t staged_bytes_ = 0;
    std::array<std::byte, record_bytes> stage_;
};

/// A connection on its way from the thread that shook hands to a worker.
struct Handover {
    Descriptor socket;
    std::unique_ptr<Session> session; // Null without TLS.
    std::string early;                // Read already, and not yet parsed.
};

/// The time that it takes tells nothing but the length.
bool is_same_secret(std::string_view given, std::string_view secret);

} // namespace trunkline::tls
