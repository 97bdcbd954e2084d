#include "protocols/openwire/worker/primitives.hh"

#include "base/overloaded.hh"

namespace trunkline::gateway::openwire {
namespace {

enum Primitive : std::uint8_t {
    null = 0,
    boolean = 1,
    int8 = 2,
    int16 = 4,
    int32 = 5,
    int64 = 6,
    float64 = 7,
    float32 = 8,
    string = 9,
    long_string = 13,
};

std::optional<wire::PropertyValue> read_value(Reader& reader) {
    switch (reader.number<std::uint8_t>()) {
    case null:
        return std::nullopt;
    case boolean:
        return reader.boolean();
    case int8:
        return reader.number<std::int8_t>();
    case int16:
        return reader.number<std::int16_t>();
    case int32:
        return reader.number<std::int32_t>();
    case int64:
        return reader.number<std::int64_t>();
    case float32:
        return std::bit_cast<float>(reader.number<std::uint32_t>());
    case float64:
        return std::bit_cast<double>(reader.number<std::uint64_t>());
    case string:
        return reader.utf();
    case long_string:
        return reader.text(reader.number<std::uint32_t>());
    default:
        reader.reject();
        return std::nullopt;
    }
}

} // namespace

std::optional<wire::Property> PrimitiveReader::next() {
    while (left_ > 0 && reader_.ok()) {
        --left_;
        const std::string_view name = reader_.utf();
        if (const auto value = read_value(reader_); value && reader_.ok()) {
            return wire::Property(name, *value);
        }
    }
    return std::nullopt;
}

PrimitiveWriter& PrimitiveWriter::add(const wire::Property& property) {
    const auto write = [this](Primitive type, auto number) {
        writer_.number<std::uint8_t>(type).number(number);
    };
    // The Java client writes these in modified UTF-8, but reads them as the standard kind.
    const auto write_text = [&](std::string_view text) {
        write(string, static_cast<std::uint16_t>(text.size()));
        writer_.encoded(text);
    };
    writer_.utf(property.name);
    std::visit(
        Overloaded{[&](bool value) { write(boolean, static_cast<std::uint8_t>(value)); },
                   [&](std::int8_t value) { write(int8, value); },
                   [&](std::int16_t value) { write(int16, value); },
                   [&](std::int32_t value) { write(int32, value); },
                   [&](std::int64_t value) { write(int64, value); },
                   [&](float value) { write(float32, std::bit_cast<std::uint32_t>(value)); },
                   [&](double value) { write(float64, std::bit_cast<std::uint64_t>(value)); },
                   [&](std::string_view value) { write_text(value); },
                   [&](wire::Untyped value) { write_text(value.text); }},
        property.value);
    ++count_;
    return *this;
}

void PrimitiveWriter::end() {
    writer_.fill(count_at_, count_);
    writer_.fill_with_size(size_at_);
}

} // namespace trunkline::gateway::openwire
