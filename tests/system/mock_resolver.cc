// Preloaded into a program, it takes the place of DNS. A name's addresses are in the file of that
// name in $MOCK_NAMES. Without the file the look-up fails, and on a pipe it hangs.

#include <dlfcn.h>
#include <netdb.h>

#include <cstdlib>
#include <fstream>
#include <string>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved.
extern "C" int getaddrinfo(const char* name, const char* service, const addrinfo* hints,
                           addrinfo** found) {
    const char* const folder = ::secure_getenv("MOCK_NAMES");
    if (folder == nullptr) {
        return EAI_AGAIN;
    }
    addrinfo numeric = *hints;
    numeric.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
    const auto real = reinterpret_cast<decltype(&getaddrinfo)>(::dlsym(RTLD_NEXT, "getaddrinfo"));
    *found = nullptr;
    addrinfo** end = found;
    std::ifstream file(std::string(folder) + "/" + name);
    for (std::string address;
         file >> address && real(address.c_str(), service, &numeric, end) == 0;) {
        while (*end != nullptr) { // glibc frees a list entry by entry, so lists may be joined.
            end = &(*end)->ai_next;
        }
    }
    return *found != nullptr ? 0 : EAI_AGAIN;
}
