#include "ctrl/store/peer_memory.hh"

namespace trunkline::ctrl {
namespace {

using namespace std::chrono_literals;

/// No node has this id. Under it lies an OwnPast, from a clean stop until the next start.
const std::string own_past_name;
constexpr int clean_runs_max = 16;
constexpr std::size_t forgotten_max = 1024;
constexpr Duration forgotten_told_for = 10s;

/// Plain subscriptions can come and go without end, so their saves are spaced, and more if large.
constexpr Duration save_spacing = 250ms;
constexpr int saves_in_a_burst = 16;
constexpr Duration save_spacing_per_byte = 250ns;

/// For frames whose gateway the store has no memory of. They wait for it all the same.
proto::Remembered nameless_run_of(const std::string& node) {
    proto::Remembered remembered;
    remembered.set_region(node.substr(0, node.find('_')));
    remembered.set_agent(node.substr(node.find('_') + 1));
    remembered.mutable_interests()->set_run(ended_run_of(hash_of(node)));
    remembered.mutable_interests()->set_version(1);
    return remembered;
}

} // namespace

void PeerMemory::restore(const Recollection& recollection) {
    for (const auto& [name, memory] : recollection.gateways) {
        saved_.insert(name);
        if (proto::Remembered remembered; name == own_past_name) {
            past_.ParseFromString(memory);
        } else if (remembered.ParseFromString(memory)) {
            peers_.recall(remembered);
        }
    }
    on_summary(recollection.summary);
    for (const std::string& name : held_for_) {
        if (!peers_.named(name)) {
            peers_.recall(nameless_run_of(name));
        }
    }
    advertise();
}

void PeerMemory::on_summary(const storage::Summary& summary) {
    held_for_.clear();
    const std::set<std::string> owed_before = std::exchange(owed_, {});
    for (const storage::Summary::Held& held : summary.held) {
        if (held.kind == storage::HolderKind::gateway && held.frames > 0) {
            held_for_.insert(held.name);
            if (held.has_inherited) {
                owed_.insert(held.name);
            }
        }
    }
    if (owed_ != owed_before) {
        advertise();
    }
}

void PeerMemory::advertise() {
    proto::Advert told;
    *told.mutable_clean_runs() = past_.clean_runs();
    for (const std::string& name : owed_) {
        told.add_owed(hash_of(name));
    }
    for (const auto& [name, until] : forgotten_) {
        told.add_forgotten(hash_of(name));
    }
    advertiser_.set_store_fields(std::move(told));
}

void PeerMemory::poll(Time now) {
    if (!is_saving_ && is_due(now)) {
        save(now);
    }
    for (const std::string& name : held_for_) {
        if (!peers_.named(name) && !has_failed_) {
            drop_frames_for(name);
        }
    }
    for (auto& [name, until] : forgotten_) {
        until = peers_.named(name) ? std::min(until, now + forgotten_told_for) : never;
    }
    if (std::erase_if(forgotten_, [now](const auto& entry) { return entry.second <= now; }) > 0) {
        advertise();
    }
}

// A new durable subscription is not confirmed until it is saved.
bool PeerMemory::is_due(Time now) const {
    return now >= next_save_ ||
           (!has_failed_ && std::ranges::any_of(peers_.all(), [this](const auto& entry) {
               const auto& [run, peer] = entry;
               const Directory::Entry& told = *directory_.find(run);
               return peer.saved_version != told.interests_version && !peer.is_heir &&
                      (peer.reach != dataplane::Reach::routed ||
                       told.interests->durables_version() > peer.saved_version);
           }));
}

PeerMemory::Unsaved PeerMemory::unsaved() const {
    Unsaved found;
    for (const std::string& name : saved_) {
        if (!peers_.named(name)) {
            found.memories[name];
        }
    }
    for (const auto& [run, peer] : peers_.all()) {
        const Directory::Entry& entry = *directory_.find(run);
        if (peer.is_heir || (peer.saved_version == entry.interests_version && !has_failed_)) {
            continue;
        }
        found.versions[run] = entry.interests_version;
        if (const proto::Remembered remembered = directory_.memory_of(run, false);
            remembered.interests().added_size() > 0) {
            found.memories[entry.name] = remembered.SerializeAsString();
        } else if (saved_.contains(entry.name)) {
            found.memories[entry.name];
        }
    }
    return found;
}

void PeerMemory::save(Time now) {
    const auto batch = std::make_shared<const Unsaved>(unsaved());
    // A disk that fails must not hold up the others' subscriptions. All are saved again later.
    const auto finish = [this, batch](const std::string& error) {
        is_saving_ = false;
        has_failed_ = !error.empty();
        for (const auto& [name, memory] : batch->memories) {
            memory.empty() && !has_failed_ ? void(saved_.erase(name)) : void(saved_.insert(name));
        }
        for (const auto& [run, version] : batch->versions) {
            peers_.note_saved(run, version);
        }
    };
    if (batch->memories.empty()) {
        return finish("");
    }
    next_save_ = has_failed_
                     ? now + 2s
                     : std::max(next_save_, now - saves_in_a_burst * save_spacing) + save_spacing;
    for (const auto& [name, memory] : batch->memories) {
        next_save_ += save_spacing_per_byte * memory.size();
    }
    is_saving_ = true;
    output_.use_store([batch](storage::Store& store) { store.remember(batch->memories); }, finish);
}

PeerMemory::Memories PeerMemory::last_memories(bool lost_nothing) const {
    Memories memories = unsaved().memories;
    proto::OwnPast past;
    past.add_clean_runs(self_.run);
    past.mutable_clean_runs()->MergeFrom(past_.clean_runs());
    past.mutable_clean_runs()->Truncate(std::min(past.clean_runs_size(), clean_runs_max));
    memories[own_past_name] = lost_nothing ? past.SerializeAsString() : "";
    return memories;
}

void PeerMemory::drop_frames_for(const std::string& node) {
    if (dropping_.insert(node).second) {
        output_.use_store([node, is_loss = forgotten_.contains(node)](
                              storage::Store& store) { store.drop_gateway(node, is_loss); },
                          [this, node](const std::string& /*error*/) { dropping_.erase(node); });
    }
}

std::string PeerMemory::forget(const std::string& node) {
    const std::optional<RunId> run = peers_.named(node);
    if (node == directory_.own().name ||
        (run && peers_.all().at(*run).reach == dataplane::Reach::routed)) {
        return node + " is within reach; stop it first";
    }
    proto::LinkMessage message;
    message.mutable_forget()->set_id(mix(self_.run, ++floods_begun_));
    message.mutable_forget()->set_node(node);
    on_forget(0, message);
    return run ? "" : "this gateway knows no " + node + "; the others in reach have been told";
}

void PeerMemory::on_forget(RunId neighbour, const proto::LinkMessage& message) {
    if (!floods_.add(message.forget().id())) {
        return;
    }
    edges_.flood(message, neighbour);
    if (const std::string& node = message.forget().node(); peers_.forget(node)) {
        if (forgotten_.size() == forgotten_max) {
            forgotten_.erase(forgotten_.begin());
        }
        forgotten_[node] = never;
        drop_frames_for(node);
        advertise();
    }
}

} // namespace trunkline::ctrl
