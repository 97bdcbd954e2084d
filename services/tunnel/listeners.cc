#include "services/tunnel/listeners.hh"

#include "base/event/log.hh"
#include "nic/uring/polled_socket.hh"

namespace trunkline::gateway::tunnel {
namespace {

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

/// Those of `specs` for which `others` has no tunnel with the same id and port.
std::vector<TunnelSpec> ports_not_in(std::vector<TunnelSpec> specs,
                                     const std::vector<TunnelSpec>& others) {
    std::erase_if(specs, [&](const TunnelSpec& spec) {
        const auto other = std::ranges::find(others, spec.id, &TunnelSpec::id);
        return other != others.end() && other->listen == spec.listen;
    });
    return specs;
}

} // namespace

HostPort listen_address(const Config& config, const TunnelSpec& spec) {
    return {spec.listen.host.empty() ? config.of<Settings>().bind_address : spec.listen.host,
            spec.listen.port};
}

Listeners::Listeners(Loop& setup, const Config& config, const std::filesystem::path& dir,
                     Accepted accepted)
    : setup_(setup), config_(config), file_(dir, "tunnels", 1), accepted_(std::move(accepted)) {
    configure(config.of<Settings>().tunnels);
    for (Definition& definition : load_definitions(file_)) {
        const std::string& id = definition.spec.id;
        const auto has_that_id = [&](const Definition& other) { return other.spec.id == id; };
        if (acceptors_.contains(id) || std::ranges::any_of(saved_, has_that_id)) {
            log::warn("left out the saved tunnel " + id + ": another has that id");
        } else {
            saved_.push_back(std::move(definition));
        }
    }
}

void Listeners::configure(const std::vector<TunnelSpec>& wanted) {
    const auto is_replaced = [&](const Definition& saved) {
        return std::ranges::count(wanted, saved.spec.id, &TunnelSpec::id) > 0;
    };
    std::vector<TunnelSpec> open = configured_;
    for (const Definition& saved : saved_) {
        if (is_replaced(saved) && acceptors_.contains(saved.spec.id)) {
            open.push_back(saved.spec);
        }
    }
    const std::vector<TunnelSpec> unwanted = ports_not_in(open, wanted);
    const std::vector<TunnelSpec> missing = ports_not_in(wanted, open);
    try {
        replace(unwanted, missing);
    } catch (const std::runtime_error&) {
        replace(missing, unwanted);
        throw;
    }
    configured_ = wanted;
    std::erase_if(saved_, is_replaced);
}

// It closes first, since a port may pass from one tunnel to another.
void Listeners::replace(const std::vector<TunnelSpec>& leaving,
                        const std::vector<TunnelSpec>& arriving) {
    for (const TunnelSpec& spec : leaving) {
        acceptors_.erase(spec.id);
    }
    for (const TunnelSpec& spec : arriving) {
        accept_on(spec.id, listen_tcp(listen_address(config_, spec), "tunnels"));
    }
}

// The control core has checked, but a reload may have come since.
void Listeners::require_unconfigured(const std::string& id) const {
    if (std::ranges::count(configured_, id, &TunnelSpec::id) > 0) {
        throw std::runtime_error("a reload has just configured the tunnel " + id);
    }
}

// A tunnel's port asks nobody who they are. So a caller gets it beyond loopback only by naming the
// address, and only where the operator has put listeners.
Descriptor Listeners::listen_where_allowed(const TunnelSpec& spec) const {
    const std::optional<IpAddress> named = IpAddress::parse(spec.listen.host);
    if (named && !named->is_loopback() && !covers(config_.of<Settings>().bind_address, *named) &&
        !covers(config_.bind_address, *named)) {
        throw std::runtime_error("cannot listen on " + spec.listen.host +
                                 ": it is not loopback, tunnel_bind_address or bind_address");
    }
    return listen_tcp(listen_address(config_, spec), "the tunnel's port");
}

void Listeners::accept_on(const std::string& id, Descriptor listener) {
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
    require_unconfigured(definition.spec.id);
    Descriptor listener = listen_where_allowed(definition.spec);
    std::vector<Definition> definitions = saved_;
    definitions.push_back(definition);
    save(std::move(definitions));
    accept_on(definition.spec.id, std::move(listener));
}

void Listeners::remove(const std::string& id) {
    require_unconfigured(id);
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
    file_.save(list);
    saved_ = std::move(definitions);
}

} // namespace trunkline::gateway::tunnel
