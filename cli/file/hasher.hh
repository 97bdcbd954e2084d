#pragma once

#include "cli/file/storage.hh"

#include <openssl/types.h>

namespace trunkline::cli::file {

/// The digest of a file's beginning, as that grows.
class Hasher {
public:
    /// Throws std::runtime_error unless `hash` is "sha256" or "md5".
    explicit Hasher(std::string_view hash);

    void add(Bytes data);
    /// Reads and adds one part on the way to `end`, so that a long file holds nothing else up.
    void step_towards(std::uint64_t end, ReadableFile& content);

    std::uint64_t bytes() const { return bytes_; }
    PrefixDigest prefix() const;

private:
    using Context = std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)>;

    Context context_;
    std::uint64_t bytes_ = 0;
};

std::string sha256_of(std::string_view text);

} // namespace trunkline::cli::file
