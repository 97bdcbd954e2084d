#pragma once

#include "wire/properties.hh"

namespace trunkline::dataplane::selector {

/// The numbers come last, in the order of Java's promotion.
enum class Type : std::uint8_t {
    null,
    mismatch, // Arithmetic on what is no number. Every comparison with it is false.
    boolean,
    string,
    untyped,
    int32,
    int64,
    float32,
    float64,
};

/// What an expression yields. It is two words, to travel in registers, and owns no text.
class Value {
public:
    Value() = default;
    explicit Value(bool truth) : type_(Type::boolean), exact_(truth ? 1 : 0) {}
    explicit Value(std::int32_t number) : type_(Type::int32), exact_(number) {}
    explicit Value(std::int64_t number) : type_(Type::int64), exact_(number) {}
    explicit Value(float number) : type_(Type::float32), approximate_(number) {}
    explicit Value(double number) : type_(Type::float64), approximate_(number) {}
    explicit Value(std::string_view text) : Value(Type::string, text) {}
    explicit Value(wire::Untyped untyped) : Value(Type::untyped, untyped.text) {}

    static Value mismatch() { return {Type::mismatch, {}}; }

    /// Null if it is malformed.
    static Value of(const wire::EncodedProperty& property) {
        return property.decode<Value>().value_or(Value());
    }

    Type type() const { return type_; }
    bool is_null() const { return type_ == Type::null; }
    bool is_text() const { return type_ == Type::string || type_ == Type::untyped; }
    bool is_number() const { return type_ >= Type::int32; }
    bool is_exact() const { return type_ == Type::int32 || type_ == Type::int64; }

    bool truth() const { return exact_ != 0; }
    std::int64_t exact() const { return exact_; }
    double approximate() const { return approximate_; }
    std::string_view text() const { return {text_, text_bytes_}; }

    /// What this becomes on meeting a value of type `other`: untyped text is read as that type,
    /// and a number is promoted to it. Anything else stays as it is.
    Value meeting(Type other) const { return type_ == other ? *this : converted(other); }

private:
    Value(Type type, std::string_view text)
        : type_(type), text_bytes_(static_cast<std::uint32_t>(text.size())), text_(text.data()) {}

    Value converted(Type other) const;

    Type type_ = Type::null;
    std::uint32_t text_bytes_ = 0;
    union {
        std::int64_t exact_ = 0;
        double approximate_; // A float is held widened, which loses nothing.
        const char* text_;
    };
};

} // namespace trunkline::dataplane::selector
