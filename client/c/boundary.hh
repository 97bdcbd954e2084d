#pragma once

// What every function of the C interface needs: exceptions as statuses, and C's types as C++'s.

#include "client/session/session.hh"

#include <trunkline/client.h>

struct trunkline_client : trunkline::client::Client {
    explicit trunkline_client(const trunkline::client::Options& options);

    using Client::session;
    const trunkline::client::Session& state() const { return *session_; }

    /// Unlike an address, it is never another client's.
    const std::uint64_t serial;
    /// Open requests to subscribe, and what their results will say.
    std::map<trunkline_request, trunkline::client::Subscription> subscribing;
};

namespace trunkline::client::c {

/// Notes the reason for trunkline_last_error().
trunkline_status status_of(const std::exception& error);

/// `work` returns nothing, or false for TRUNKLINE_AGAIN. A thread's cancellation passes through.
template <typename Work>
trunkline_status guard(Work work) {
    try {
        if constexpr (std::is_void_v<decltype(work())>) {
            work();
            return TRUNKLINE_OK;
        } else {
            return work() ? TRUNKLINE_OK : TRUNKLINE_AGAIN;
        }
    } catch (const std::exception& error) {
        return status_of(error);
    }
}

[[noreturn]] void refuse_argument(std::string_view name, std::string_view fault);

template <typename Value>
Value& required(Value* pointer, std::string_view name) {
    if (pointer == nullptr) {
        refuse_argument(name, "cannot be NULL");
    }
    return *pointer;
}

template <typename Struct>
const Struct& or_defaults(const Struct* options) {
    static constexpr Struct defaults{};
    return options != nullptr ? *options : defaults;
}

inline std::string_view text_or_empty(const char* text) {
    return text != nullptr ? text : "";
}

inline std::string_view buffer(const void* data, std::size_t size) {
    return size == 0 ? ""
                     : std::string_view(&required(static_cast<const char*>(data), "data"), size);
}

inline Timeout timeout_of(std::int64_t ms) {
    return ms < 0 ? forever : Timeout(ms);
}

/// For a field of options, where zero leaves the default.
inline void set_timeout(Timeout& timeout, std::int64_t ms) {
    timeout = ms != 0 ? timeout_of(ms) : timeout;
}

/// C lets an enum hold any number, and C++ does not.
template <typename Enum>
unsigned number_in(const Enum& field, Enum last, std::string_view name) {
    const auto number = load<unsigned>(object_bytes(field).data());
    if (number > static_cast<unsigned>(last)) {
        refuse_argument(name, "is out of range");
    }
    return number;
}

inline Kind kind_of(const trunkline_kind& kind) {
    return static_cast<Kind>(number_in(kind, TRUNKLINE_TEMPORARY_QUEUE, "kind"));
}

Options options_of(const trunkline_options* given);

void give_result(trunkline_result** result, std::string data, Subscription subscription = {});

} // namespace trunkline::client::c
