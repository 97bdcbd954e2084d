#include "ctrl/tunnel/listeners.hh"

#include "ctrl/log.hh"
#include "ctrl/saved_file.hh"
#include "nic/uring/polled_socket.hh"

namespace trunkline::ctrl::tunnel {
namespace {

SavedFile file_in(const std::filesystem::path& dir) {
    return {dir, "tunnels", 1};
}

std::vector<Definition> load_definitions(const SavedFile& file) {
    std::vector<Definition> definitions;
    try {
        for (const Json& entry : file.load()) {
            definitions.push_back(Definition::of(parse_fields(dump(entry))));
        }
    } catch (const std::invalid_argument& error) {
        throw std::runtime_error(file.path().string() +
                                 " is damaged; mend or remove it: " + error.what());
    }
    return definitions;
}

/// True if a listener on `bound` would be reached at `host` too.
bool covers(const std::string& bound, const IpAddress& host) {
    const std::optional<IpAddress> address = IpAddress::parse(bound);
    return address && (*address == host ||
                       (address->is_unspecified() && (!address->is_ipv4() || host.is_ipv4())));
}

} // namespace

HostPort listen_address(const Config& config, const TunnelSpec& spec) {
    return {spec.listen.host.empty() ? config.tunnel_bind_address : spec.listen.host,
            spec.listen.port};
}

Listeners::Listeners(Loop& setup, const Config& config, std::filesystem::path dir,
                     Accepted accepted)
    : setup_(setup), config_(config), dir_(std::move(dir)), accepted_(std::move(accepted)) {
    for (const TunnelSpec& spec : config.tunnels) {
        accept_on(spec.id, listen_tcp(listen_address(config, spec), "tunnels"));
    }
    for (Definition& definition : load_definitions(file_in(dir_))) {
        const std::string& id = definition.spec.id;
        const auto has_that_id = [&](const Definition& other) { return other.spec.id == id; };
        if (acceptors_.contains(id) || std::ranges::any_of(saved_, has_that_id)) {
            log::warn("left out the saved tunnel " + id + ": another has that id");
        } else {
            saved_.push_back(std::move(definition));
        }
    }
}

// A tunnel's port asks nobody who they are. So a caller gets it beyond loopback only by naming the
// address, and only where the operator has put listeners.
wire::Descriptor Listeners::listen_where_allowed(const TunnelSpec& spec) const {
    const std::optional<IpAddress> named = IpAddress::parse(spec.listen.host);
    if (named && !named->is_loopback() && !covers(config_.tunnel_bind_address, *named) &&
        !covers(config_.bind_address, *named)) {
        throw std::runtime_error("cannot listen on " + spec.listen.host +
                                 ": it is not loopback, tunnel_bind_address or bind_address");
    }
    return listen_tcp(listen_address(config_, spec), "the tunnel's port");
}

void Listeners::accept_on(const std::string& id, wire::Descriptor listener) {
    nic::uring::keep_stream_honest(listener.get());
    acceptors_.try_emplace(id, setup_, std::move(listener), [this, id](Socket socket) {
        accepted_(id, std::move(socket.descriptor));
    });
}

void Listeners::reopen(const TunnelSpec& spec) {
    if (!acceptors_.contains(spec.id)) {
        accept_on(spec.id, listen_where_allowed(spec));
    }
}

void Listeners::add(const Definition& definition) {
    wire::Descriptor listener = listen_where_allowed(definition.spec);
    std::vector<Definition> definitions = saved_;
    definitions.push_back(definition);
    save(std::move(definitions));
    accept_on(definition.spec.id, std::move(listener));
}

void Listeners::remove(const std::string& id) {
    std::vector<Definition> definitions = saved_;
    std::erase_if(definitions, [&](const Definition& kept) { return kept.spec.id == id; });
    save(std::move(definitions));
    acceptors_.erase(id);
}

void Listeners::save(std::vector<Definition> definitions) {
    Json list = Json::array();
    for (const Definition& definition : definitions) {
        list.push_back(definition.fields());
    }
    file_in(dir_).save(list);
    saved_ = std::move(definitions);
}

} // namespace trunkline::ctrl::tunnel
