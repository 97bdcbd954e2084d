#include "tls/stream_bio.hh"

#include <algorithm>

namespace trunkline::tls {
namespace {

ByteStream& stream_of(BIO* bio) {
    return *static_cast<ByteStream*>(BIO_get_data(bio));
}

int read_stream(BIO* bio, char* into, std::size_t size, std::size_t* count) {
    BIO_clear_retry_flags(bio);
    *count = stream_of(bio).read(std::as_writable_bytes(std::span(into, size)));
    if (*count == 0) {
        BIO_set_retry_read(bio);
        return 0;
    }
    return 1;
}

int write_stream(BIO* bio, const char* bytes, std::size_t size, std::size_t* count) {
    BIO_clear_retry_flags(bio);
    ByteStream& stream = stream_of(bio);
    *count = std::min(size, stream.writable());
    if (*count == 0) {
        BIO_set_retry_write(bio);
        return 0;
    }
    stream.write(bytes_of({bytes, *count}));
    return 1;
}

/// A flush succeeds and does nothing, since the session decides when the stream sends.
long control_stream(BIO* /*bio*/, int command, long /*number*/, void* /*pointer*/) {
    return command == BIO_CTRL_FLUSH ? 1 : 0;
}

const BIO_METHOD* make_method() {
    BIO_METHOD* method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "byte stream");
    require(method, "cannot set up TLS");
    BIO_meth_set_read_ex(method, read_stream);
    BIO_meth_set_write_ex(method, write_stream);
    BIO_meth_set_ctrl(method, control_stream);
    return method;
}

} // namespace

Owned<BIO> make_stream_bio(ByteStream& stream) {
    static const BIO_METHOD* const method = make_method();
    Owned<BIO> bio(require(BIO_new(method), "cannot start a TLS session"));
    BIO_set_data(bio.get(), &stream);
    BIO_set_init(bio.get(), 1);
    return bio;
}

} // namespace trunkline::tls
