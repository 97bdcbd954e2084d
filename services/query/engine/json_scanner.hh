#pragma once

// Cuts JSON into values without reading them. A JSON library refuses a whole text for one NaN, half
// a surrogate pair or a byte of Latin-1, even in a member that nobody asked for.

#include <string>
#include <string_view>

namespace trunkline::gateway::query {

/// Every view that it returns lies in its text, so a view also names a place.
class JsonScanner {
public:
    explicit JsonScanner(std::string_view text) : rest_(text) {}

    /// What is left, after any white space.
    std::string_view rest();
    /// Passes the next character if it is `mark`.
    bool take(char mark);

    /// A string with its quotes, an object or array with its brackets, or a bare word. One that is
    /// not closed runs to the end. It is empty before punctuation, and at the end.
    std::string_view value();
    std::string_view line();

private:
    std::string_view cut(std::size_t bytes);

    std::string_view rest_;
};

/// As UTF-8, with U+FFFD for each byte that is not.
std::string well_formed(std::string_view text);

/// What a closed string stands for. False if it has an escape that JSON does not.
bool unquote(std::string_view string, std::string& text);

} // namespace trunkline::gateway::query
