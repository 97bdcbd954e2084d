#pragma once

#include "wire/wildcard.hh"

namespace trunkline::gateway {

/// The destinations that a client names at once, each behind its kind, with commas between them.
class NameList {
public:
    void add(wire::Destination destination) {
        const wire::Name name = destination.name();
        const std::size_t size = text_.view().size() + 1 + name.view().size();
        if (size > bytes_max) {
            refuse("a list of destinations can have 1 KiB at most");
        } else if (!has(name.view())) {
            text_.append(text_.empty() ? "" : ",");
            text_.append(name.view());
        }
    }

    /// The first reason is kept. It must outlast the list.
    void refuse(std::string_view reason) { error_ = error_.empty() ? reason : error_; }
    std::string_view error() const { return error_; }
    std::string_view view() const { return text_.view(); }
    wire::Kind kind() const { return wire::kind_of(view()); }

    /// As one subscription's name, whose kind stands only at its start.
    wire::Name as_wildcard() {
        wire::Name name;
        for (wire::Parts names(view(), ','); names.has_more();) {
            const std::string_view next = names.next();
            if (wire::kind_of(next) != kind()) {
                refuse("one consumer cannot take both queues and topics");
            }
            name = name.empty() ? wire::Name(next) : wire::Name{name.view(), ",", wire::bare(next)};
        }
        return name;
    }

    static constexpr std::size_t bytes_max = 1024;

private:
    bool has(std::string_view name) const {
        bool is_found = false;
        for (wire::Parts names(view(), ','); !text_.empty() && names.has_more();) {
            is_found |= names.next() == name;
        }
        return is_found;
    }

    FixedString<bytes_max> text_;
    std::string_view error_;
};

} // namespace trunkline::gateway
