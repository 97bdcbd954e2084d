#include "client/file/protocol.hh"

#include "base/text/json.hh"

#include <boost/algorithm/hex.hpp>

#include <algorithm>
#include <array>

namespace trunkline::client {
namespace file {
namespace {

constexpr std::uint64_t version = 1;
constexpr std::size_t message_bytes_max = 16 * kib;
constexpr std::size_t path_bytes_max = 4095;

constexpr std::array<std::string_view, 6> state_names = {"queued", "checking", "receiving",
                                                         "stored", "present",  "failed"};

/// A message's members. One that is missing reads as zero, and unknown ones are ignored.
class Members {
public:
    explicit Members(std::string_view payload) {
        if (payload.size() <= message_bytes_max) {
            object_ = Json::parse(payload, nullptr, false);
        }
        if (!object_.is_object() || !object_.contains("version")) {
            throw std::runtime_error("not a message of the file protocol");
        }
        if (number("version") != version) {
            throw std::runtime_error("version " + std::to_string(number("version")) +
                                     " of the file protocol is unknown here");
        }
    }

    std::uint64_t number(const char* name) const {
        const auto number = get<std::uint64_t>(name, &Json::is_number_unsigned);
        return number <= INT64_MAX ? number : throw malformed(name);
    }
    bool flag(const char* name) const { return get<bool>(name, &Json::is_boolean); }
    std::string text(const char* name) const { return get<std::string>(name, &Json::is_string); }

    std::string bytes(const char* name) const {
        try {
            return boost::algorithm::unhex(text(name));
        } catch (const boost::algorithm::hex_decode_error&) {
            throw malformed(name);
        }
    }

    static std::runtime_error malformed(const char* name) {
        return std::runtime_error(std::string("the file protocol's ") + name + " is malformed");
    }

private:
    template <typename T>
    T get(const char* name, bool (Json::*has_type)() const) const {
        const auto found = object_.find(name);
        if (found == object_.end()) {
            return {};
        }
        return ((*found).*has_type)() ? found->get<T>() : throw malformed(name);
    }

    Json object_;
};

} // namespace

std::string encode(const Request& request) {
    return dump({{"version", version},
                 {"transfer", request.transfer},
                 {"name_hex", boost::algorithm::hex_lower(request.offer.name)},
                 {"size", request.offer.size},
                 {"hash", request.offer.hash},
                 {"mode", request.offer.mode},
                 {"source", request.offer.source},
                 {"hole_bytes", request.offer.hole_bytes},
                 {"hashed", request.prefix.bytes},
                 {"digest", request.prefix.digest},
                 {"idle", request.is_idle},
                 {"leaving", request.is_leaving}}) +
           '\n';
}

Request decode_request(std::string_view payload) {
    const Members members(payload);
    return {.transfer = members.number("transfer"),
            .offer = {.name = members.bytes("name_hex"),
                      .size = members.number("size"),
                      .hash = members.text("hash"),
                      .mode = static_cast<std::uint32_t>(members.number("mode") & 0777U),
                      .source = members.text("source"),
                      .hole_bytes = members.number("hole_bytes")},
            .prefix = {members.number("hashed"), members.text("digest")},
            .is_idle = members.flag("idle"),
            .is_leaving = members.flag("leaving")};
}

std::string encode(const Status& status) {
    return dump({{"version", version},
                 {"state", to_string(status.state)},
                 {"have", status.have},
                 {"limit", status.limit},
                 {"topic", status.topic},
                 {"stream", status.stream},
                 {"reason", status.reason},
                 {"holes", status.takes_holes}}) +
           '\n';
}

Status decode_status(std::string_view payload) {
    const Members members(payload);
    const auto* state = std::ranges::find(state_names, members.text("state"));
    if (state == state_names.end()) {
        throw Members::malformed("state");
    }
    return {.state = static_cast<State>(state - state_names.begin()),
            .have = members.number("have"),
            .limit = members.number("limit"),
            .topic = members.text("topic"),
            .stream = members.number("stream"),
            .reason = members.text("reason"),
            .takes_holes = members.flag("holes")};
}

std::string_view path_error(std::string_view path) {
    if (path.size() > path_bytes_max) {
        return "a path can have 4095 bytes at most";
    }
    path.remove_suffix(is_folder_name(path) ? 1 : 0);
    for (;;) {
        const std::size_t slash = path.find('/');
        const std::string_view error = file_name_error(path.substr(0, slash));
        if (!error.empty() || slash == std::string_view::npos) {
            return error;
        }
        path.remove_prefix(slash + 1);
    }
}

} // namespace file

std::string_view to_string(FileState state) {
    return file::state_names.at(static_cast<std::size_t>(state));
}

std::string_view file_name_error(std::string_view name) {
    if (name.empty() || name.size() > 255) {
        return "a file's name must have 1 to 255 bytes";
    }
    if (name == "." || name == ".." || name.find('/') != std::string_view::npos) {
        return "a file's name cannot be a path";
    }
    if (name.find('\0') != std::string_view::npos) {
        return "a file's name cannot hold a zero byte";
    }
    return name.starts_with(file::partial_prefix) ? "that name is kept for unfinished files" : "";
}

} // namespace trunkline::client
