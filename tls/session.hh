#pragma once

#include "base/os/descriptor.hh"
#include "tls/context.hh"
#include "tls/openssl_records.hh"
#include "tls/record_reader.hh"
#include "tls/record_writer.hh"

struct ssl_st;
struct x509_store_ctx_st;

namespace trunkline::tls {

/// TLS 1.3 over a byte stream. Call handshake() whenever the stream below has news, until
/// it returns true or end_reason() is set; from then on the session is a byte stream itself.
///
/// OpenSSL does the handshake and hands over its secrets. It never sees the stream after that,
/// unless another product has asked for TLS 1.2.
///
/// Decrypted bytes can wait here while the stream below is empty, so read until read() comes up
/// short before waiting on that stream.
class alignas(cache_line_bytes) Session final : public ByteStream {
public:
    /// With its keys, after move_to(), once full records have passed both ways.
    static constexpr std::size_t memory_bytes = 40 * kib;

    Session(const Context& context, Role role, BufferedStream& below);

    /// Takes one step without blocking, and flushes below. A dialler is done before the acceptor
    /// has judged its certificate, so it learns of a refusal from read() and end_reason().
    bool handshake();

    /// Before the handshake: the server's certificate must be for this DNS name or IP address.
    void expect_host(const std::string& host);

    Role role() const { return role_; }

    /// Known once the handshake is complete. Among members, a dialler's peer is always a gateway.
    /// It is empty for a foreign server, and for a guest without a certificate.
    const Identity& peer() const { return peer_; }
    const CertChain& cert_chain() const { return cert_chain_; }

    /// Goes on over another stream, which continues the old one in both directions. Flush first.
    /// It frees the handshake's state, so no secret can be exported or proved after it.
    void move_to(BufferedStream& below);

    /// A secret that only the two ends have, and that differs for each label, role and session
    /// (RFC 8446, section 7.5). Throws std::runtime_error before the handshake is complete.
    cipher::Secret export_secret(std::string_view label, Role role) const;

    /// Shows that `prover` knows `secret`, in hex digits that are of no use in another session or
    /// to the other role. Throws std::runtime_error before the handshake is complete.
    std::string prove(std::string_view secret, Role prover) const;
    bool verify(std::string_view secret, Role prover, std::string_view proof) const;

    // These two need the handshake to be complete.
    /// How many records we send under one key.
    void rekey_every(std::uint64_t records) {
        if (writer_) {
            writer_->rekey_every(records);
        }
    }
    /// How often our sending key has changed. Any thread may ask.
    const Counter& key_updates() const { return writer_->key_updates(); }

    std::size_t read(MutableBytes into) override;

    /// This much may be written in any number of pieces, if no flush() comes between them.
    std::size_t writable() const override;
    void write(Bytes bytes) override;
    void flush() override;
    std::string_view end_reason() const override;

private:
    friend class Context;

    static int check_certificate(int is_trusted, x509_store_ctx_st* chain);
    static void note_secret(const ssl_st* ssl, const char* line);
    bool admit_peer(x509_store_ctx_st* chain);
    void take_over_records();
    void fail_handshake();
    bool is_established() const { return reader_ || older_records_; }
    bool is_open() const { return is_established() && failure_.empty(); }

    std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_;
    BufferedStream* below_;
    Role role_;
    Peers peers_;
    std::string_view failure_;
    Identity peer_;
    CertChain cert_chain_;
    Trust trust_;
    std::string bad_names_; // What failure_ refers to, if the peer's names were the cause.
    std::array<cipher::Secret, 2> secrets_; // By the sender's role, until these two have them.
    std::optional<RecordWriter> writer_;
    std::optional<RecordReader> reader_;
    std::optional<OpensslRecords> older_records_; // In place of those two.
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
