#pragma once

#include "base/text/base64.hh"
#include "base/text/json.hh"
#include "base/text/utf8.hh"

namespace trunkline::cli {

using trunkline::Json;

/// One line. Bytes that are not UTF-8 become U+FFFD.
inline std::string json_line(const Json& value) {
    return dump(value).append("\n");
}

/// Adds `bytes` as the member `text` if it is that, and otherwise as `base64`.
inline Json with_body(Json object, std::string_view bytes, bool may_be_text = true) {
    const bool is_text = may_be_text && is_utf8(bytes);
    object[is_text ? "text" : "base64"] = is_text ? std::string(bytes) : to_base64(bytes);
    return object;
}

} // namespace trunkline::cli
