#pragma once

#include <sys/socket.h>
#include <system_error>
#include <unistd.h>

#include <utility>

namespace trunkline {

/// Throws `what` with errno's reason, unless a system call succeeded.
inline void require_success(std::same_as<bool> auto succeeded, std::string_view what) {
    if (const int error = errno; !succeeded) {
        throw std::system_error(error, std::generic_category(), std::string(what));
    }
}

template <typename Value>
bool set_option(int socket, int level, int name, const Value& value) {
    return ::setsockopt(socket, level, name, &value, sizeof value) == 0;
}

/// Owns a file descriptor.
class Descriptor {
public:
    Descriptor() = default;
    explicit Descriptor(int fd) : fd_(fd) {}
    Descriptor(Descriptor&& other) noexcept : fd_(other.release()) {}
    Descriptor& operator=(Descriptor&& other) noexcept {
        Descriptor moved(std::move(other));
        std::swap(fd_, moved.fd_);
        return *this;
    }
    ~Descriptor() {
        if (fd_ >= 0) {
            ::close(fd_);
        }
    }

    explicit operator bool() const { return fd_ >= 0; }
    int get() const { return fd_; }
    int release() { return std::exchange(fd_, -1); }

private:
    int fd_ = -1;
};

} // namespace trunkline
