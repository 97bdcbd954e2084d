#include "tests/unit/base/listener.hh"
#include "tests/unit/client/scripted_gateway.hh"

#include <dlfcn.h>
#include <netdb.h>

// Takes the place of DNS in all the library's tests. It knows literals, and one name.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved.
extern "C" int getaddrinfo(const char* name, const char* service, const addrinfo* hints,
                           addrinfo** found) {
    const auto real = reinterpret_cast<decltype(&getaddrinfo)>(::dlsym(RTLD_NEXT, "getaddrinfo"));
    addrinfo numeric = *hints;
    numeric.ai_flags |= AI_NUMERICHOST;
    if (std::string_view(name) != "two.test") {
        return real(name, service, &numeric, found);
    }
    const int error = real("127.0.0.2", service, &numeric, found);
    return error != 0 ? error : real("127.0.0.1", service, &numeric, &(*found)->ai_next);
}

namespace trunkline::client {
namespace {

TEST_P(ScriptedGateway, ASilentAddressDoesNotHoldUpTheNext) {
    if (GetParam() != Transport::tls) {
        return;
    }
    const std::string port = options.address.substr(options.address.find(':') + 1);
    const TestListener first(TestListener::Manner::silent, "127.0.0.2",
                             static_cast<std::uint16_t>(std::stoi(port)));
    options.address = "two.test:" + port;
    options.connect_timeout = std::chrono::hours(1);
    play([&] { admit()->await_close(); });
    EXPECT_NO_THROW(Client{options});
}

} // namespace
} // namespace trunkline::client
