#include "gateway/config/given_values.hh"

#include "base/text/printable.hh"
#include "base/text/words.hh"
#include "gateway/config/unknown_key.hh"
#include "gateway/module.hh"

namespace trunkline::gateway {
namespace {

bool same_meaning(const Key& key, std::string_view one, std::string_view other) {
    Config with_one;
    Config with_other;
    return key.assign(with_one, one) && key.assign(with_other, other) && with_one == with_other &&
           one.empty() == other.empty();
}

const ModuleType* reader_of(std::string_view section) {
    const auto types = module_types();
    const auto found = std::ranges::find_if(types, [&](const ModuleType* type) {
        return type->read_section != nullptr && type->section == text::leading_name(section, "-_");
    });
    return found != types.end() ? *found : nullptr;
}

void refuse_misspelt_heading(const IniEntry& line) {
    for (const ModuleType* type : module_types()) {
        const std::string_view first_word = text::leading_name(line.section, "");
        if (!type->refuses_misspelt_heading ||
            (text::edit_distance(first_word, type->section) > 2 &&
             !first_word.starts_with(type->section))) {
            continue;
        }
        try {
            Config scratch;
            type->read_section(scratch,
                               {line.origin, std::string(type->section), line.key, line.text});
        } catch (const ConfigError&) {
            continue; // It may be the section of one of Cresco's plugins.
        }
        throw ConfigError(line.origin + ": [" + text::printable(line.section) +
                          "] is no section; write [" + std::string(type->section) + " NAME]");
    }
}

Config with_section(Config config, const ModuleType& type, const std::vector<IniEntry>& lines) {
    for (const IniEntry& line : lines) {
        type.read_section(config, line);
    }
    return config;
}

/// In quotes, so that its ends show.
std::string in_quotes(std::string_view value) {
    const char quote = value.find('"') == std::string_view::npos ? '"' : '\'';
    return quote + printable(value) + quote;
}

} // namespace

GivenValues::GivenValues(const std::optional<std::string>& file,
                         const std::vector<std::string>& defines, char** environment) {
    if (file) {
        add_file(*file);
    }
    add_environment(environment);
    add_defines(defines);
}

void GivenValues::add_file(const std::string& path) {
    for (const IniEntry& entry : read_ini_file(path)) {
        if (entry.section.empty()) {
            throw ConfigError(entry.origin + ": a key needs a [general] line above it");
        }
        if (entry.section == "general") {
            if (const Key* key = look_up(entry.key, entry.origin)) {
                set(*key, {Source::file, entry.origin, entry.value(key->is_secret())});
            }
        } else if (const ModuleType* type = reader_of(entry.section)) {
            sections_[type].push_back(entry);
        } else if (find_key(entry.key) != nullptr) {
            warnings_.push_back(entry.origin + ": " + entry.key + " is ignored under [" +
                                text::printable(entry.section) + "]; it belongs under [general]");
        } else {
            refuse_misspelt_heading(entry);
        }
    }
}

void GivenValues::add_environment(char** environment) {
    constexpr std::string_view prefix = "CRESCO_";
    for (; environment != nullptr && *environment != nullptr; ++environment) {
        const std::string_view variable = *environment;
        const std::size_t equals = variable.find('=');
        if (!variable.starts_with(prefix) || equals == std::string_view::npos) {
            continue;
        }
        const std::string_view name = variable.substr(0, equals);
        const std::string origin = "environment variable " + text::printable(name);
        if (const Key* key = look_up(name.substr(prefix.size()), origin)) {
            set(*key, {Source::environment, origin, std::string(variable.substr(equals + 1))});
        }
    }
}

void GivenValues::add_defines(const std::vector<std::string>& defines) {
    for (const std::string& define : defines) {
        // Only the name is shown: what follows it may be a secret.
        const std::string_view name = text::leading_name(text::trim(define), "-._");
        const std::string origin = "-D" + text::printable(name);
        const std::size_t equals = define.find('=');
        if (name.empty() || equals == std::string::npos ||
            text::trim(std::string_view(define).substr(0, equals)) != name) {
            throw ConfigError(origin + ": expected -Dkey=value");
        }
        if (const Key* key = look_up(name, origin)) {
            set(*key, {Source::define, origin, define.substr(equals + 1)});
        }
    }
}

std::vector<std::string> GivenValues::keep_fixed(const GivenValues& running) {
    std::vector<std::string> differing;
    for (const Key& key : config_keys()) {
        if (key.reloads()) {
            continue;
        }
        if (!same_meaning(key, value_of(key), running.value_of(key))) {
            differing.emplace_back(key.name);
        }
        given_.erase(key.name);
        if (const auto kept = running.given_.find(key.name); kept != running.given_.end()) {
            given_.insert(*kept);
        }
    }
    auto kept = running.sections_;
    for (const ModuleType* type : module_types()) {
        if (type->carry_section != nullptr) {
            kept[type] = sections_[type];
        } else if (with_section({}, *type, sections_[type]) !=
                   with_section({}, *type, kept[type])) {
            differing.push_back(std::string("[").append(type->section).append("]"));
        }
    }
    sections_ = std::move(kept);
    return differing;
}

std::string_view GivenValues::value_of(const Key& key) const {
    return has(key.name) ? given_.at(key.name).value : key.default_value;
}

Config GivenValues::to_config() const {
    Config config;
    for (const auto& [type, lines] : sections_) {
        config = with_section(std::move(config), *type, lines);
    }
    for (const Key& key : config_keys()) {
        key.assign(config, value_of(key));
    }
    return config;
}

std::string GivenValues::listing() const {
    const auto line = [](const Key& key, const std::string& shown, const std::string& origin) {
        return text::printable(key.name) + " = " + (key.is_secret() ? "(hidden)" : shown) + "  # " +
               origin + '\n';
    };
    std::string lines = "[general]\n";
    for (const Key& key : config_keys()) {
        if (const auto found = given_.find(key.name); found != given_.end()) {
            lines += line(key, in_quotes(found->second.value), found->second.origin);
        }
    }
    std::string_view section;
    for (const ModuleType* type : module_types()) {
        if (!sections_.contains(type)) {
            continue;
        }
        for (const IniEntry& entry : sections_.at(type)) {
            if (std::exchange(section, entry.section) != entry.section) {
                lines.append("[").append(printable(section)).append("]\n");
            }
            lines += line({.name = entry.key}, printable(entry.text), entry.origin);
        }
    }
    return lines;
}

bool GivenValues::has(std::string_view key) const {
    const auto found = given_.find(key);
    return found != given_.end() && !found->second.value.empty();
}

ConfigError GivenValues::error(std::string_view key, const std::string& problem) const {
    return ConfigError(given_.at(key).origin + ": " + std::string(key) + ' ' + problem);
}

const Key* GivenValues::look_up(std::string_view name, const std::string& origin) {
    const std::string lower = text::lower(name);
    const Key* key = find_key(lower);
    if (key == nullptr) {
        warnings_.push_back(origin + ": " + explain_unknown_key(lower));
    }
    return key;
}

void GivenValues::set(const Key& key, Given given) {
    const std::string subject = given.origin + ": " + std::string(key.name);
    if (!key.is_secret()) {
        given.value = std::string(text::trim(given.value));
    }
    if (Config scratch; !key.assign(scratch, given.value)) {
        const std::string shown =
            key.is_secret() ? "this value" : '"' + text::printable(given.value) + '"';
        throw ConfigError(subject + " cannot be " + shown + "; allowed: " + key.allowed);
    }

    const auto earlier = given_.find(key.name);
    if (earlier != given_.end() && earlier->second.source == given.source &&
        !same_meaning(key, earlier->second.value, given.value)) {
        // Appending to a command line is the usual way to override it.
        if (given.source != Source::define) {
            throw ConfigError(subject + " already has another value, from " +
                              earlier->second.origin);
        }
        warnings_.push_back(subject + " is given twice with different values; the last is used");
    }
    given_.insert_or_assign(key.name, std::move(given));
}

} // namespace trunkline::gateway
