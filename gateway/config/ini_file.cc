#include "gateway/config/ini_file.hh"

#include "base/text/utf8.hh"
#include "base/text/words.hh"
#include "gateway/config/config.hh"

#include <boost/locale/utf.hpp>
#include <ini.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <string_view>
#include <system_error>

namespace trunkline::gateway {
namespace {

using std::string_view;

constexpr int file_bytes_max = 1 << 20;

std::string read_text(const std::string& path) {
    const std::string name = text::printable(path);
    std::string content(file_bytes_max + 1, '\0');
    std::ifstream file(path, std::ios::binary);
    file.read(content.data(), file_bytes_max + 1);
    if (!file.is_open() || file.bad()) {
        throw ConfigError("cannot read " + name + ": " + std::generic_category().message(errno));
    }
    content.resize(file.gcount());
    if (content.size() > file_bytes_max) {
        throw ConfigError(name + ": over 1 MiB, too large for a configuration file");
    }
    if (content.find('\0') != std::string::npos) {
        throw ConfigError(name + ": holds NUL bytes, so it is UTF-16 or binary; save it as UTF-8");
    }
    return content;
}

bool is_comment(string_view text) {
    return text.starts_with('#') || text.starts_with(';');
}

/// Where a comment starts: at a `#` or `;` that begins a word.
std::size_t find_comment(string_view text) {
    for (std::size_t i = 0; i < text.size(); ++i) {
        if (is_comment(text.substr(i)) && (i == 0 || text[i - 1] == ' ' || text[i - 1] == '\t')) {
            return i;
        }
    }
    return text.size();
}

/// Names what a word processor or a web page has left in the text, or is empty.
string_view foreign_character(string_view text) {
    namespace utf = boost::locale::utf;
    for (const char* next = text.begin(); next != text.end();) {
        const utf::code_point c = utf::utf_traits<char>::decode(next, text.end());
        if (c == utf::illegal || c == utf::incomplete) {
            return "bytes that are not UTF-8; save the file as UTF-8";
        }
        if (c == 0xa0 || (c >= 0x2000 && c <= 0x200f) || c == 0x202f || c == 0x3000 ||
            c == 0xfeff) {
            return "a no-break or invisible space; type it again";
        }
        if (c >= 0x2018 && c <= 0x201f) {
            return "curly quotes; use straight ones";
        }
    }
    return {};
}

/// Feeds inih line by line, because its handler is not told the line's number.
class Parser {
public:
    Parser(const std::string& path, string_view content)
        : name_(text::printable(path)), rest_(content) {}

    std::vector<IniEntry> parse() && {
        ini_allow_multiline = false;       // An indented key is a key.
        ini_allow_inline_comments = false; // inih would cut a quoted value or a secret.
        ini_stop_on_first_error = true;
        ini_use_stack = false;
        ini_initial_alloc = ini_max_line = file_bytes_max + 1; // No line is ever split.

        const int failed = ini_parse_stream(
            [](char* buffer, int, void* self) { return static_cast<Parser*>(self)->next(buffer); },
            this,
            [](void* self, const char* section, const char* key, const char* text) -> int {
                return static_cast<Parser*>(self)->add(section, key, text);
            },
            this);
        if (failed != 0 || text_after_heading()) {
            // The line is not shown: it may be a secret.
            const string_view foreign = foreign_character(line_);
            throw ConfigError(origin() + (foreign.empty()
                                              ? ": expected key = value, [section] or a comment, "
                                                "each on one line of its own"
                                              : ": the line holds " + std::string(foreign)));
        }
        return std::move(entries_);
    }

private:
    std::string origin() const { return name_ + ':' + std::to_string(line_number_); }

    /// inih would drop such text without a word.
    bool text_after_heading() const {
        if (!line_.starts_with('[')) {
            return false;
        }
        const string_view after = text::trim(line_.substr(line_.find(']') + 1));
        return !after.empty() && !is_comment(after);
    }

    char* next(char* buffer) {
        if (rest_.empty() || text_after_heading()) {
            return nullptr;
        }
        line_ = rest_.substr(0, rest_.find_first_of("\r\n"));
        rest_.remove_prefix(line_.size());
        rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : std::min<std::size_t>(rest_.size(), 1));
        ++line_number_;
        // On any line, since files get concatenated.
        line_ = text::trim(without_byte_order_mark(line_));
        *std::ranges::copy(line_, buffer).out = '\0';
        return buffer;
    }

    bool add(string_view section, string_view key, string_view value) {
        entries_.push_back(
            {origin(), text::lower(text::trim(section)), text::lower(key), std::string(value)});
        // "secret abc==" is a line that lacks its `=`, and must not be shown as an unknown key.
        return entries_.back().section != "general" || text::is_name(key, "-._");
    }

    std::string name_;
    string_view rest_;
    string_view line_;
    unsigned line_number_ = 0;
    std::vector<IniEntry> entries_;
};

} // namespace

std::string IniEntry::value(bool secret) const {
    const auto refusal = [&](string_view why) {
        return ConfigError(origin + ": " + key + ": " + std::string(why));
    };
    string_view value = text;
    if (value.starts_with('"') || value.starts_with('\'')) {
        const char quote = value.front();
        const std::size_t close = value.find(quote, 1);
        if (close == string_view::npos) {
            throw refusal("the closing quote is missing");
        }
        const string_view after = text::trim(value.substr(close + 1));
        if (!after.empty() &&
            (!is_comment(after) || (secret && after.rfind(quote) != after.npos))) {
            throw refusal("text follows the closing quote; put one pair of quotes, of a kind that "
                          "it does not hold, around the whole value");
        }
        value = value.substr(1, close - 1);
    } else {
        const std::size_t comment = find_comment(value);
        if (secret && comment < value.size()) {
            throw refusal("a '#' or ';' here may start a comment or be part of the secret; put the "
                          "secret in quotes");
        }
        value = text::trim(value.substr(0, comment));
    }
    if (const string_view foreign = foreign_character(value); !foreign.empty()) {
        throw refusal("the value holds " + std::string(foreign));
    }
    return std::string(value);
}

std::vector<IniEntry> read_ini_file(const std::string& path) {
    return Parser(path, read_text(path)).parse();
}

} // namespace trunkline::gateway
