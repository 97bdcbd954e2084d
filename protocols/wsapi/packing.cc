#include "protocols/wsapi/packing.hh"

#include "base/text/base64.hh"

#define ZLIB_CONST
#include <zlib.h>

namespace trunkline::gateway::wsapi {
namespace {

constexpr int gzip_window_bits = MAX_WBITS + 16;
constexpr int default_memory_level = 8;

/// In one call. `to` is cut to what was made.
bool run_zlib(decltype(deflate) step, z_stream& stream, std::string_view from, std::string& to) {
    stream.next_in = reinterpret_cast<const Bytef*>(from.data());
    stream.avail_in = from.size();
    stream.next_out = reinterpret_cast<Bytef*>(to.data());
    stream.avail_out = to.size();
    const bool is_whole = step(&stream, Z_FINISH) == Z_STREAM_END;
    to.resize(stream.total_out);
    return is_whole;
}

} // namespace

std::string pack(std::string_view text) {
    z_stream stream{};
    deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, gzip_window_bits, default_memory_level,
                 Z_DEFAULT_STRATEGY);
    std::string zipped(deflateBound(&stream, text.size()), '\0');
    run_zlib(deflate, stream, text, zipped);
    deflateEnd(&stream);
    return to_base64(zipped);
}

std::optional<std::string> unpack(std::string_view packed, std::size_t bytes_max) {
    z_stream stream{};
    inflateInit2(&stream, gzip_window_bits);
    std::string text(bytes_max, '\0');
    const bool is_whole = run_zlib(inflate, stream, from_base64(packed).value_or(""), text);
    inflateEnd(&stream);
    return is_whole ? std::optional(text) : std::nullopt;
}

} // namespace trunkline::gateway::wsapi
