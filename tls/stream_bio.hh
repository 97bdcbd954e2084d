#pragma once

#include "base/byte_stream.hh"
#include "tls/openssl.hh"

namespace trunkline::tls {

/// Lets OpenSSL read and write a byte stream. It never reports an end: ask the stream for that.
/// The BIO's data is the ByteStream.
Owned<BIO> make_stream_bio(ByteStream& stream);

} // namespace trunkline::tls
