#include "client/c/boundary.hh"

#include <cerrno>

namespace trunkline::client::c {
namespace {

static_assert(TRUNKLINE_MUST_RECONNECT - TRUNKLINE_UNREACHABLE ==
              static_cast<int>(ErrorCode::must_reconnect));

thread_local std::string last_error;

struct OwnedResult : trunkline_result {
    std::string own_data;
    std::string own_name;
};

} // namespace

trunkline_status status_of(const std::exception& error) {
    last_error = error.what();
    if (const auto* own = dynamic_cast<const Error*>(&error)) {
        return static_cast<trunkline_status>(TRUNKLINE_UNREACHABLE + static_cast<int>(own->code()));
    }
    if (dynamic_cast<const std::invalid_argument*>(&error) != nullptr) {
        return TRUNKLINE_INVALID_ARGUMENT;
    }
    if (const auto* system = dynamic_cast<const std::system_error*>(&error)) {
        errno = system->code().value();
    } else {
        errno = dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? ENOMEM : EIO;
    }
    return TRUNKLINE_SYSTEM_ERROR;
}

void refuse_argument(std::string_view name, std::string_view fault) {
    throw std::invalid_argument(std::string(name).append(" ").append(fault));
}

Options options_of(const trunkline_options* given) {
    const trunkline_options& from = or_defaults(given);
    Options options;
    options.socket_path = text_or_empty(from.socket_path);
    options.address = text_or_empty(from.address);
    options.tls_ca = text_or_empty(from.tls_ca);
    options.tls_cert = text_or_empty(from.tls_cert);
    options.tls_key = text_or_empty(from.tls_key);
    options.tls_crl = text_or_empty(from.tls_crl);
    for (const char* const* next = from.fallbacks; next != nullptr && *next != nullptr; ++next) {
        options.fallbacks.emplace_back(*next);
    }
    set_timeout(options.connect_timeout, from.connect_timeout_ms);
    set_timeout(options.reconnect_timeout, from.reconnect_timeout_ms);
    if (from.no_reconnect) {
        options.reconnect_timeout = {};
    }
    if (from.receive_queue_bytes != 0) {
        options.receive_queue_bytes = from.receive_queue_bytes;
    }
    options.shared_memory = !from.no_shared_memory;
    options.manual_reconnect = from.manual_reconnect;
    if (from.should_interrupt != nullptr) {
        options.should_interrupt = std::bind_front(from.should_interrupt, from.context);
    }
    return options;
}

void give_result(trunkline_result** result, std::string data, Subscription subscription) {
    if (result == nullptr) {
        return;
    }
    auto* made = new OwnedResult{{}, std::move(data), std::move(subscription.destination.name)};
    made->data = made->own_data.c_str();
    made->size = made->own_data.size();
    made->subscription = static_cast<std::uint32_t>(subscription.id);
    made->destination = {static_cast<trunkline_kind>(subscription.destination.kind),
                         made->own_name.c_str()};
    *result = made;
}

// With C's linkage, these are the header's functions though they are defined in a namespace.
#pragma GCC visibility push(default)
extern "C" {

const char* trunkline_last_error() {
    return last_error.c_str();
}

void trunkline_result_free(trunkline_result* result) {
    delete static_cast<OwnedResult*>(result);
}

} // extern "C"
#pragma GCC visibility pop

} // namespace trunkline::client::c
