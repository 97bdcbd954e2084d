#pragma once

#include "base/os/descriptor.hh"

#include <fcntl.h>

namespace trunkline {

/// A program calls this first. The number of a closed standard stream would go to the next socket
/// or file, which would then be read as input or get the log. Its stand-in is opened the wrong way
/// round, so that using it still fails.
inline void reserve_standard_streams() {
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (::fcntl(stream, F_GETFD) < 0) {
            require_success(::open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY) >= 0,
                            "cannot open /dev/null");
        }
    }
}

} // namespace trunkline
