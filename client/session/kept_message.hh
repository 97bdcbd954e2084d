#pragma once

#include "base/bytes.hh"
#include "wire/frame.hh"

#include <trunkline/client.hh>

namespace trunkline::client {

/// A message that stays valid for as long as this lives, whatever its client does.
class KeptMessage {
public:
    /// `memory` is what its frame lies in.
    KeptMessage(const Message& message, const std::shared_ptr<const std::byte[]>& memory)
        : message_(message) {
        const std::size_t size = wire::Frame(message.frame_).size();
        if (size >= shared_bytes_min) {
            memory_ = memory;
            return;
        }
        auto copy = std::make_shared_for_overwrite<std::byte[]>(size);
        store(copy.get(), Bytes(message.frame_, size));
        message_.frame_ = copy.get();
        memory_ = std::move(copy);
    }

    const Message& get() const { return message_; }

private:
    /// A frame that stays in place keeps up to a MiB around it alive, so small ones are copied.
    static constexpr std::size_t shared_bytes_min = 32 * kib;

    Message message_;
    std::shared_ptr<const std::byte[]> memory_;
};

} // namespace trunkline::client
