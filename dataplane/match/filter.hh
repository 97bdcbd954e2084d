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

    /// An empty part passes every frame. A body pattern goes to Hyperscan's compiler, which is too
    /// slow for a worker or the control core; a selector does not.
    static Compiled compile(std::string_view selector, std::string_view body_pattern = {});

    /// Use compile(), which catches what this throws.
    Filter(std::string_view selector, std::string_view body_pattern);
    ~Filter();

    const std::string& body_pattern() const { return body_pattern_; }
    bool takes_all() const { return program_.nodes.empty() && !body_; }

    /// The selector's verdict alone: the body pattern needs a worker's scratch.
    bool selects(const wire::Frame& frame) const noexcept;

    const Program& program() const { return program_; }
    const BodyPattern* body() const { return body_.get(); }

private:
    Program program_;
    std::unique_ptr<const BodyPattern> body_;
    std::string body_pattern_;
};

} // namespace trunkline::dataplane::selector
