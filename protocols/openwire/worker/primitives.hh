#pragma once

// ActiveMQ's map of primitives, which holds a message's properties and a connection's options.

#include "protocols/openwire/worker/codec.hh"
#include "wire/properties.hh"

namespace trunkline::gateway::openwire {

class PrimitiveReader {
public:
    explicit PrimitiveReader(Bytes map)
        : reader_(map), left_(map.empty() ? 0 : reader_.number<std::int32_t>()) {}

    /// Nulls are skipped. It stops early at what is malformed, or of a type that JMS lacks.
    std::optional<wire::Property> next();
    bool ok() const { return reader_.ok(); }

private:
    Reader reader_;
    std::int32_t left_;
};

/// Writes a map as a byte sequence.
class PrimitiveWriter {
public:
    explicit PrimitiveWriter(Writer& writer)
        : writer_(writer.boolean(true)), size_at_(writer.reserve()), count_at_(writer.reserve()) {}

    PrimitiveWriter& add(const wire::Property& property);
    void end();

private:
    Writer& writer_;
    std::size_t size_at_;
    std::size_t count_at_;
    std::size_t count_ = 0;
};

} // namespace trunkline::gateway::openwire
