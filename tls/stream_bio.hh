#pragma once

#include "base/byte_stream.hh"
#include "tls/openssl.hh"

namespace trunkline::tls {

/// Lets OpenSSL read and write a byte stream. It never reports an end: ask the stream for that.
Owned<BIO> make_stream_bio(ByteStream& stream);

void set_stream(BIO& bio, ByteStream& stream);

} // namespace trunkline::tls
