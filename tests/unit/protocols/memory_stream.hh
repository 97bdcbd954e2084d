#pragma once

#include "base/byte_stream.hh"

#include <string>

namespace trunkline::gateway {

struct MemoryStream final : ByteStream {
    std::size_t read(MutableBytes into) override { return move_bytes(unread, into); }
    std::size_t writable() const override { return room; }
    void write(Bytes bytes) override {
        written.append(text_of(bytes));
        room -= bytes.size();
    }
    void flush() override {}
    std::string_view end_reason() const override { return {}; }

    Bytes unread;
    std::string written;
    std::size_t room = SIZE_MAX;
};

} // namespace trunkline::gateway
