#include "gateway/state/saved_file.hh"

#include "base/os/whole_file.hh"
#include "base/text/flat_json.hh"

#include <fstream>

namespace trunkline::gateway {

Json SavedFile::load() const {
    if (!std::filesystem::exists(path_)) {
        return Json::array();
    }
    std::ifstream file(path_);
    if (!file) {
        throw std::system_error(errno, std::generic_category(), "cannot read " + path_.string());
    }
    const std::string text(std::istreambuf_iterator<char>(file), {});
    const std::string damaged = path_.string() + " is damaged; mend or remove it: ";
    if (!is_shallow_json(text)) {
        throw std::runtime_error(damaged + "it is nested too deeply");
    }
    try {
        const Json saved = Json::parse(text);
        if (saved.at("version").get<double>() > version_) {
            throw std::runtime_error(path_.string() + " is from a later release of Trunkline");
        }
        return saved.at(name_).get<Json::array_t>();
    } catch (const Json::exception& error) {
        throw std::runtime_error(damaged + error.what());
    }
}

void SavedFile::save(const Json& list) const {
    std::filesystem::create_directories(path_.parent_path());
    write_whole_file(path_, Json{{"version", version_}, {name_, list}}.dump(2) + "\n", 0600);
}

} // namespace trunkline::gateway
