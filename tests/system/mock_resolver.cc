// Preloaded into a gateway, it takes the place of DNS. A name's address is in the file of that name
// in $MOCK_NAMES. Without the file the look-up fails, and on a pipe it hangs.

#include <dlfcn.h>
#include <netdb.h>

#include <cstdlib>
#include <fstream>
#include <string>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved.
extern "C" int getaddrinfo(const char* name, const char* service, const addrinfo* hints,
                           addrinfo** found) {
    std::string address;
    const char* const folder = ::secure_getenv("MOCK_NAMES");
    if (folder == nullptr || !(std::ifstream(std::string(folder) + "/" + name) >> address)) {
        return EAI_AGAIN;
    }
    addrinfo numeric = *hints;
    numeric.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
    const auto real = reinterpret_cast<decltype(&getaddrinfo)>(::dlsym(RTLD_NEXT, "getaddrinfo"));
    return real(address.c_str(), service, &numeric, found);
}
