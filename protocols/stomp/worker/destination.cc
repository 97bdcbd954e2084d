#include "protocols/stomp/worker/destination.hh"

#include "base/text/ascii.hh"

namespace trunkline::gateway::stomp {
namespace {

constexpr wire::Spelling own_spelling{"/topic/", "/queue/", "/temp-topic/", "/temp-queue/"};

} // namespace

std::optional<wire::Destination> Paths::parse_one(std::string_view path, wire::Name& room) const {
    path = trim(path);
    std::optional<wire::Destination> found = wire::Destination::parse(path, wire::path_spelling);
    if (const auto own = found ? std::nullopt : wire::Destination::parse(path, own_spelling)) {
        room = {own_prefix_.view(), trim(own->bare_name)};
        found = {own->kind, room.view()};
    }
    if (found) {
        found->bare_name = trim(found->bare_name);
    }
    return found;
}

// A name without a prefix is a queue's, unless it has one as JMS writes them.
Paths::Parsed Paths::parse(std::optional<std::string_view> header) const {
    Parsed parsed;
    if (!header) {
        parsed.names.refuse("the frame has no destination header");
        return parsed;
    }
    const std::size_t mark = header->find('?');
    parsed.options = mark != header->npos ? trim(header->substr(mark + 1)) : "";
    wire::Name room;
    for (wire::Parts paths(header->substr(0, mark), ','); paths.has_more();) {
        const std::string_view path = trim(paths.next());
        std::optional<wire::Destination> one = parse_one(path, room);
        one = one ? one : wire::Destination::parse(path, wire::uri_spelling);
        if (!path.empty()) {
            parsed.names.add(one.value_or(wire::Destination{wire::Kind::queue, path}));
        }
    }
    return parsed;
}

void Paths::write(Writer& writer, std::string_view header, wire::Destination destination) const {
    if (is_own(destination)) {
        writer.header(header, destination.prefix_in(own_spelling),
                      destination.bare_name.substr(own_prefix_.view().size()));
    } else {
        writer.header(header, destination.prefix_in(wire::path_spelling), destination.bare_name);
    }
}

} // namespace trunkline::gateway::stomp
