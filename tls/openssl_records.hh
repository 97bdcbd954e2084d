#pragma once

#include "base/byte_stream.hh"

#include <vector>

struct ssl_st;

namespace trunkline::tls {

/// The records of a TLS 1.2 session. Only other products' clients and brokers speak that, so they
/// are left to OpenSSL, which costs two copies of each byte.
class OpensslRecords {
public:
    explicit OpensslRecords(ssl_st& ssl);

    std::size_t read(MutableBytes into);
    /// For so much room in the stream below.
    std::size_t writable(std::size_t room) const;
    void write(Bytes bytes);
    void send_gathered();
    std::string_view failure() const { return failure_; }

private:
    ssl_st& ssl_;
    std::vector<std::byte> gathered_; // For one record.
    std::string_view failure_;
};

} // namespace trunkline::tls
