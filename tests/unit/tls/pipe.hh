#pragma once

#include "base/byte_stream.hh"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <vector>

namespace trunkline::tls {

/// One direction of a connection. Bytes show at the far end only once they are flushed.
struct Pipe {
    explicit Pipe(std::size_t limit) : capacity(limit), claimed(limit) { bytes.reserve(limit); }

    std::size_t capacity;
    std::vector<std::byte> claimed;
    std::vector<std::byte> bytes;
    std::size_t flushed = 0;
    std::size_t read_bytes_max = std::numeric_limits<std::size_t>::max();
    std::size_t written = 0;
    std::string_view end_reason;
};

class MemoryStream final : public BufferedStream {
public:
    MemoryStream(Pipe& in, Pipe& out) : in_(in), out_(out) {}

    std::size_t read(MutableBytes into) override {
        Bytes arrived = peek();
        const std::size_t count = move_bytes(arrived, into);
        skip(count);
        return count;
    }
    Bytes peek() const override {
        return Bytes(in_.bytes).first(std::min(in_.flushed, in_.read_bytes_max));
    }
    void skip(std::size_t size) override {
        in_.bytes.erase(in_.bytes.begin(), in_.bytes.begin() + static_cast<long>(size));
        in_.flushed -= size;
    }
    std::size_t writable() const override { return out_.capacity - out_.bytes.size(); }
    std::byte* claim() override { return out_.claimed.data(); }
    void commit(std::size_t size) override {
        if (size > writable()) {
            std::abort();
        }
        out_.bytes.insert(out_.bytes.end(), claim(), claim() + size);
        out_.written += size;
    }
    void flush() override { out_.flushed = out_.bytes.size(); }
    std::string_view end_reason() const override { return in_.end_reason; }

private:
    Pipe& in_;
    Pipe& out_;
};

struct Wire {
    explicit Wire(std::size_t capacity = 40 * kib) : up(capacity), down(capacity) {}

    Pipe up;
    Pipe down;
    MemoryStream dialler_end{down, up};
    MemoryStream acceptor_end{up, down};
};

} // namespace trunkline::tls
