#include "client/file/storage.hh"

#include <boost/algorithm/hex.hpp>
#include <openssl/evp.h>

#include <algorithm>
#include <array>

namespace trunkline::client::file {
namespace {

void require_hashed(int result) {
    if (result != 1) {
        throw std::runtime_error("OpenSSL cannot compute that hash here");
    }
}

} // namespace

Hasher::Hasher(std::string_view hash) : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
    if (hash != "sha256" && hash != "md5") {
        throw std::runtime_error("the hash must be sha256 or md5");
    }
    require_hashed(EVP_DigestInit(context_.get(), hash == "md5" ? EVP_md5() : EVP_sha256()));
}

void Hasher::add(Bytes data) {
    require_hashed(EVP_DigestUpdate(context_.get(), data.data(), data.size()));
    bytes_ += data.size();
}

void Hasher::add_zeros(std::uint64_t count) {
    static constexpr std::array<std::byte, 4 * kib> zeros{};
    for (const std::uint64_t end = bytes_ + count; bytes_ < end;) {
        add(Bytes(zeros).first(std::min<std::uint64_t>(zeros.size(), end - bytes_)));
    }
}

void Hasher::step_towards(std::uint64_t end, ReadableFile& content) {
    std::array<std::byte, part_bytes> buffer;
    const MutableBytes part(buffer.data(), std::min<std::uint64_t>(part_bytes, end - bytes_));
    content.read(bytes_, part);
    add(part);
}

PrefixDigest Hasher::prefix() const {
    const Context copy(EVP_MD_CTX_new(), EVP_MD_CTX_free);
    std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
    unsigned size = 0;
    require_hashed(EVP_MD_CTX_copy(copy.get(), context_.get()));
    require_hashed(EVP_DigestFinal(copy.get(), digest.data(), &size));
    return {bytes_, boost::algorithm::hex_lower(std::string(digest.data(), digest.data() + size))};
}

std::string sha256_of(std::string_view text) {
    Hasher hasher("sha256");
    hasher.add(bytes_of(text));
    return hasher.prefix().digest;
}

} // namespace trunkline::client::file
