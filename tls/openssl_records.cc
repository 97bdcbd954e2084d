#include "tls/openssl_records.hh"

#include "tls/failure.hh"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <algorithm>

namespace trunkline::tls {
namespace {

constexpr std::size_t plain_record_bytes_max = SSL3_RT_MAX_PLAIN_LENGTH;
/// The header, and an AEAD's explicit nonce and tag.
constexpr std::size_t openssl_record_overhead = SSL3_RT_HEADER_LENGTH + 8 + 16;

} // namespace

OpensslRecords::OpensslRecords(SSL& ssl) : ssl_(ssl) {
    gathered_.reserve(plain_record_bytes_max);
}

std::size_t OpensslRecords::read(MutableBytes into) {
    std::size_t total = 0;
    for (std::size_t count = 0; total < into.size() && failure_.empty(); total += count) {
        if (SSL_read_ex(&ssl_, &into[total], into.size() - total, &count) == 1) {
            continue;
        }
        const int cause = SSL_get_error(&ssl_, 0);
        if (cause != SSL_ERROR_WANT_READ && cause != SSL_ERROR_WANT_WRITE) {
            failure_ = cause == SSL_ERROR_ZERO_RETURN
                           ? closed_by_peer
                           : explain_protocol_error(ERR_peek_last_error());
        }
        ERR_clear_error();
        break;
    }
    return total;
}

// One record's overhead is kept back for an alert.
std::size_t OpensslRecords::writable(std::size_t room) const {
    const std::size_t taken =
        gathered_.size() + openssl_record_overhead * (room / plain_record_bytes_max + 3);
    return room - std::min(room, taken);
}

void OpensslRecords::write(Bytes bytes) {
    while (!bytes.empty()) {
        const Bytes part =
            bytes.first(std::min(bytes.size(), plain_record_bytes_max - gathered_.size()));
        gathered_.insert(gathered_.end(), part.begin(), part.end());
        bytes = bytes.subspan(part.size());
        if (gathered_.size() == plain_record_bytes_max) {
            send_gathered();
        }
    }
}

void OpensslRecords::send_gathered() {
    std::size_t count = 0;
    if (!gathered_.empty() && failure_.empty() &&
        SSL_write_ex(&ssl_, gathered_.data(), gathered_.size(), &count) != 1) {
        failure_ = "more was written than the stream had room for";
        ERR_clear_error();
    }
    gathered_.clear();
}

} // namespace trunkline::tls
