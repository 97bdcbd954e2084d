#pragma once

#include "dataplane/match/program.hh"
#include "dataplane/match/subject.hh"

#include <string>

namespace trunkline::dataplane::selector {

class BodyPattern;

struct FilterError {
    std::size_t column = 0; // In the selector's characters, from 1. 0: it is in the body pattern.
    std::string message;

    /// Such as "selector, column 4: expected NULL or NOT NULL".
    std::string describe() const;
};

/// What a subscription asks of a frame: a JMS selector and a pattern for the body. It never
/// changes, so any threads may share it. Match it through a FilterIndex or a FilterSet.
class Filter {
public:
    struct Compiled {
        std::shared_ptr<const Filter> filter; // Null if there is an error.
        FilterError error;
    };

    /// An empty part passes every frame. It is too slow for a worker or the control core: a
    /// selector can take a millisecond, and a body pattern seconds.
    static Compiled compile(std::string_view selector, std::string_view body_pattern = {});

    /// Use compile(), which catches what this throws.
    Filter(std::string_view selector, std::string_view body_pattern);
    ~Filter();

    const std::string& body_pattern() const { return body_pattern_; }
    bool takes_all() const { return program_.nodes.empty() && !body_; }

    /// The selector's verdict alone: the body pattern needs a worker's scratch.
    bool selects(const wire::Frame& frame, unsigned deliveries = 0) const noexcept;

    /// Of its two texts. 0 if both are empty.
    static std::uint64_t digest_of(std::string_view selector, std::string_view body_pattern);
    std::uint64_t digest() const { return digest_; }

    const Program& program() const { return program_; }
    const BodyPattern* body() const { return body_.get(); }

private:
    Program program_;
    std::unique_ptr<const BodyPattern> body_;
    std::string body_pattern_;
    std::uint64_t digest_;
};

} // namespace trunkline::dataplane::selector
