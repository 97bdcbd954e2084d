#include "services/tunnel/near_ends.hh"

#include "base/event/log.hh"

namespace trunkline::gateway::tunnel {
namespace {

Fields request_for(const TunnelSpec& spec) {
    return {{"stunnel_id", spec.id},
            {"dst_host", spec.target.host},
            {"dst_port", std::to_string(spec.target.port)}};
}

/// The mesh's own faults name the node already.
std::string error_of(const TunnelSpec& spec, const Outcome& outcome) {
    return outcome.body.find(spec.via) != std::string::npos ? outcome.body
                                                            : spec.via + ": " + outcome.body;
}

std::string error_of(const std::function<void()>& work) {
    try {
        work();
        return {};
    } catch (const std::runtime_error& error) {
        return error.what();
    }
}

} // namespace

NearEnds::NearEnds(const Host& host, ConnectionTable& table, const std::filesystem::path& dir,
                   CallGateway call)
    : host_(host), table_(table), call_(std::move(call)),
      listeners_(host.setup, host.config, dir, [this](const std::string& id, Descriptor socket) {
          auto shared = std::make_shared<Descriptor>(std::move(socket));
          host_.control.post([this, id, shared] { on_accept(id, shared); });
      }) {
    reconfigure();
    // What a caller once asked for must not keep the gateway from starting.
    for (const Definition& definition : listeners_.saved()) {
        End& end = insert(definition);
        note_error(end, error_of([&] { listeners_.reopen(definition.spec); }));
        end.is_listening = end.last_error.empty();
    }
}

void NearEnds::reconfigure() {
    const std::vector<TunnelSpec>& tunnels = host_.config.of<Settings>().tunnels;
    std::erase_if(ends_, [&](const auto& entry) {
        const End& end = entry.second;
        const auto wanted = std::ranges::find(tunnels, entry.first, &TunnelSpec::id);
        const bool is_gone =
            wanted == tunnels.end() ? end.is_configured : *wanted != end.definition.spec;
        if (is_gone) {
            table_.remove(*end.usage);
        }
        return is_gone;
    });
    for (const TunnelSpec& spec : tunnels) {
        End& end = insert({spec});
        end.is_configured = true;
        end.is_listening = true;
    }
}

NearEnds::End& NearEnds::insert(const Definition& definition) {
    const End end{definition, std::make_shared<Usage>(host_.config.workers)};
    return ends_.emplace(definition.spec.id, end).first->second;
}

void NearEnds::on_setup_thread(std::function<void()> work, const Done& done) {
    host_.setup.post([this, job = std::move(work), done] {
        host_.control.post([done, error = error_of(job)] { done(error); });
    });
}

void NearEnds::note_error(End& end, const std::string& error) {
    if (!error.empty() && std::exchange(end.last_error, error) != error) {
        log::warn("the tunnel " + end.definition.spec.id + ": " + error);
    }
}

void NearEnds::add(const Definition& definition, const Done& done) {
    const TunnelSpec& spec = definition.spec;
    if (ends_.size() + changing_.size() >= tunnels_max) {
        done("a gateway has at most " + std::to_string(tunnels_max) + " tunnels");
        return;
    }
    if (ends_.contains(spec.id) || !changing_.insert(spec.id).second) {
        done("there is a tunnel " + spec.id + " already");
        return;
    }
    const Done finish = [this, definition, done](const std::string& error) {
        const TunnelSpec& added = definition.spec;
        changing_.erase(added.id);
        if (error.empty()) {
            insert(definition).far_state = "ACTIVE";
            table_.start_demuxes();
            log::info("added the tunnel " + added.id + " from " +
                      listen_address(host_.config, added).to_string() + " to " +
                      added.target.to_string() + " behind " + added.via);
        }
        done(error);
    };
    call_(spec.via, check_action, to_json(request_for(spec)), [=, this](const Outcome& outcome) {
        if (outcome.fault) {
            finish(error_of(definition.spec, outcome));
        } else {
            on_setup_thread([this, definition] { listeners_.add(definition); }, finish);
        }
    });
}

void NearEnds::remove(const std::string& id, const Done& done) {
    const auto found = ends_.find(id);
    if (found != ends_.end() && found->second.is_configured) {
        done("the tunnel " + id + " is from the configuration: take it out of the key tunnels");
    } else if (found == ends_.end() || !changing_.insert(id).second) {
        done("there is no tunnel " + id);
    } else {
        on_setup_thread([this, id] { listeners_.remove(id); },
                        [this, id, done](const std::string& error) {
                            changing_.erase(id);
                            if (error.empty()) {
                                table_.remove(*ends_.extract(id).mapped().usage);
                                log::info("removed the tunnel " + id);
                            }
                            done(error);
                        });
    }
}

void NearEnds::check_some() {
    table_.start_demuxes();
    unsigned place = ++turn_;
    for (auto& [id, end] : ends_) {
        if ((place++ % 3 == 0 || end.state() != "ACTIVE") && !changing_.contains(id) &&
            !std::exchange(end.is_checking, true)) {
            check(end);
        }
    }
}

// While its usage is not removed, an end is still where it was.
void NearEnds::check(End& end) {
    const TunnelSpec& spec = end.definition.spec;
    if (!end.is_listening) {
        on_setup_thread([this, spec] { listeners_.reopen(spec); },
                        [this, &end, usage = end.usage](const std::string& error) {
                            if (!usage->is_removed) {
                                end.is_checking = false;
                                end.is_listening = error.empty();
                                note_error(end, error);
                            }
                        });
        return;
    }
    call_(spec.via, check_action, to_json(request_for(spec)),
          [this, &end, usage = end.usage](const Outcome& outcome) {
              if (usage->is_removed) {
                  return;
              }
              end.is_checking = false;
              end.far_state = !outcome.fault                          ? "ACTIVE"
                              : outcome.fault == wire::Fault::refused ? "DOWN"
                                                                      : "RECOVERING";
              note_error(end, outcome.fault ? error_of(end.definition.spec, outcome) : "");
          });
}

// A socket that is let go here is reset, as its listener has arranged.
void NearEnds::on_accept(const std::string& id, const std::shared_ptr<Descriptor>& socket) {
    const auto found = ends_.find(id);
    if (found == ends_.end()) {
        return;
    }
    const TunnelSpec& spec = found->second.definition.spec;
    const std::int32_t key_hash = table_.next_key_hash();
    table_.reserve(found->second.usage, key_hash, [=, this](std::optional<Address> own) {
        if (own) {
            Fields request = request_for(spec);
            request.merge(fields_of(*own));
            request.emplace("key_hash", std::to_string(key_hash));
            call_(spec.via, open_action, to_json(request), [=, this](const Outcome& outcome) {
                on_opened(id, *own, std::move(*socket), outcome);
            });
        } else if (ends_.contains(id)) {
            note_error(ends_.at(id), table_.refusal());
        }
    });
}

void NearEnds::on_opened(const std::string& id, const Address& own, Descriptor socket,
                         const Outcome& outcome) {
    if (!outcome.fault) {
        try {
            table_.connect(own, tunnel::End::near, std::move(socket),
                           address_in(parse_fields(outcome.body)));
        } catch (const std::invalid_argument&) {
            table_.release(own, Ending::malformed);
        }
        return;
    }
    table_.release(own, outcome.fault == wire::Fault::refused ? Ending::not_allowed
                        : outcome.fault == wire::Fault::busy  ? Ending::limit
                                                              : Ending::dial_failed);
    if (const auto found = ends_.find(id); found != ends_.end()) {
        note_error(found->second, error_of(found->second.definition.spec, outcome));
    }
}

void NearEnds::describe(std::vector<TunnelStatus>& tunnels) const {
    for (const auto& [id, end] : ends_) {
        const TunnelSpec& spec = end.definition.spec;
        tunnels.push_back(
            end.usage->status_of({.id = id,
                                  .listen = listen_address(host_.config, spec).to_string(),
                                  .peer = spec.via,
                                  .target = spec.target.to_string(),
                                  .state = end.state(),
                                  .is_configured = end.is_configured,
                                  .last_error = end.last_error}));
    }
}

} // namespace trunkline::gateway::tunnel
