#include "ctrl/store/durables.hh"

namespace trunkline::ctrl {
namespace {

using dataplane::Interest;
using dataplane::SubscriptionKey;
using dataplane::notice::Purpose;

// Of one tenant. They outlast their connections, so the quotas on those do not bound them.
constexpr std::size_t durables_max = 4096;
constexpr std::size_t durable_patterns_max = 256;
constexpr std::size_t durable_terms_bytes_max = 4 * mib;

constexpr std::string_view in_use = "that durable subscription is in use";

storage::HolderId holder_of(const Durables::Name& name) {
    return storage::holder_id(storage::HolderKind::durable, name.first, 0, name.second);
}

} // namespace

Durables::Durables(unsigned workers, LocalInterests& local, MeshOutput& output,
                   std::function<void()> on_change)
    : local_(local), output_(output), on_change_(std::move(on_change)),
      book_(InterestBook::Manner::exact, workers, output, [this] { note_change(); }) {}

void Durables::note_change() {
    table_.reset();
    on_change_();
}

void Durables::restore(const std::vector<Recollection::Durable>& saved) {
    for (const auto& [name, terms] : saved) {
        proto::Interest encoded;
        const auto interest = encoded.ParseFromString(terms) ? parse(encoded) : std::nullopt;
        if (!interest) {
            throw std::runtime_error("the store's record of a durable subscription is damaged");
        }
        add({interest->tenant, name}, *interest).is_inherited = true;
        compile({interest->tenant, name});
    }
}

Durables::Durable& Durables::add(const Name& name, const Interest& interest) {
    local_.retain(interest);
    note_change();
    return *(durables_[name] = std::make_shared<Durable>(interest));
}

// One that has stopped compiling takes all, rather than lose frames.
void Durables::compile(const Name& name) {
    const std::shared_ptr<Durable>& durable = durables_.at(name);
    if (!durable->interest.has_filter()) {
        return enter(*durable, nullptr);
    }
    compile_filter(
        output_, durable->interest, durable,
        [this, &waiting = *durable](const auto& compiled) { enter(waiting, compiled.filter); });
}

void Durables::enter(Durable& durable, const FilterRef& filter) {
    if (durable.id == 0) {
        durable.filter = filter ? filter : takes_all_;
        book_.add(durable.id = ++last_id_, durable.interest, durable.filter);
    }
}

void Durables::erase(const Name& name) {
    const std::shared_ptr<Durable> durable = durables_.extract(name).mapped();
    if (durable->id != 0) {
        book_.remove(durable->id, durable->interest);
    }
    local_.release(durable->interest);
    full_.erase(name);
    note_change();
}

// The store drops what comes for a subscription that it does not know. So the interest is told to
// nobody, and nothing is confirmed for it, until the store has it.
void Durables::create(const Name& name, const Interest& interest, const Done& done) {
    auto& slot = durables_[name];
    const bool is_new = !slot;
    slot = is_new ? std::make_shared<Durable>(interest) : slot;
    slot->is_changing = true;
    proto::Interest terms;
    encode(interest, terms);
    const auto is_old_gone = std::make_shared<bool>(false);
    output_.use_store(
        [name, is_old_gone, text = terms.SerializeAsString()](storage::Store& store) {
            store.remove(holder_of(name));
            *is_old_gone = true;
            store.add_durable(name.first, name.second, text);
        },
        [=, this](const std::string& error) {
            const std::optional<SubscriptionKey> reader = durables_.at(name)->reader;
            durables_.at(name)->is_changing = false;
            if (is_new) {
                durables_.erase(name);
            } else if (*is_old_gone) {
                erase(name);
            }
            if (error.empty()) {
                add(name, interest).reader = reader;
            }
            note_change();
            done(error);
        });
}

void Durables::declare(const std::string& name, const Interest& interest) {
    const Name whole{interest.tenant, name};
    if (!durables_.contains(whole) || durables_.at(whole)->interest != interest) {
        create(whole, interest, [this, whole](const std::string& error) {
            if (error.empty()) {
                compile(whole);
            }
        });
    }
}

void Durables::remove(const Name& name, const Done& done) {
    const auto found = durables_.find(name);
    if (found == durables_.end() || found->second->is_changing) {
        return done(found == durables_.end() ? "there is no durable subscription of that name"
                                             : std::string(in_use));
    }
    found->second->is_changing = true;
    if (const std::optional<SubscriptionKey> reader = found->second->reader) {
        dismiss(*reader, "the durable subscription has been removed");
    }
    output_.use_store([id = holder_of(name)](storage::Store& store) { store.remove(id); },
                      [this, name, done](const std::string& error) {
                          durables_.at(name)->is_changing = false;
                          if (error.empty()) {
                              erase(name);
                          }
                          done(error);
                      });
}

std::string_view Durables::fault_in(const Name& name, const Interest& interest) const {
    std::size_t count = 1;
    std::size_t patterns = interest.pattern.empty() ? 0 : 1;
    std::size_t bytes = RemoteInterests::bytes_of(interest);
    for (auto next = durables_.lower_bound({name.first, ""});
         next != durables_.end() && next->first.first == name.first; ++next) {
        if (next->first != name) {
            ++count;
            patterns += next->second->interest.pattern.empty() ? 0 : 1;
            bytes += RemoteInterests::bytes_of(next->second->interest);
        }
    }
    return count > durables_max || patterns > durable_patterns_max ||
                   bytes > durable_terms_bytes_max
               ? "a tenant can have 4,096 durable subscriptions on a gateway, 256 of them with "
                 "patterns, and their terms can add up to 4 MiB"
               : local_.fault_in(interest);
}

void Durables::open(SubscriptionKey key) {
    const LocalInterests::Subscription& reader = *local_.subscriptions().at(key);
    const Name name{reader.interest.tenant, reader.durable_name};
    Interest interest = reader.interest;
    interest.claim = dataplane::Claim::durable;
    const bool is_jms = reader.purpose == Purpose::jms_durable;
    Durable* const known = durables_.contains(name) ? durables_.at(name).get() : nullptr;
    const bool is_same = known != nullptr && known->interest == interest;

    std::string_view fault = is_same ? "" : fault_in(name, interest);
    // Other terms would end the old subscription, which may be another client's.
    const std::string refusal =
        known != nullptr ? output_.refusal_of(key.client, known->interest) : "";
    if (!refusal.empty()) {
        fault = refusal;
    } else if (known != nullptr && (known->is_changing || (is_jms && known->reader))) {
        fault = in_use;
    } else if (known != nullptr && !is_same && !is_jms) {
        fault = "a durable subscription of that name has another topic, selector or pattern; "
                "remove it first";
    }
    if (!fault.empty()) {
        return dismiss(key, std::string(fault));
    }
    if (known != nullptr && known->reader) {
        dismiss(*known->reader, "another connection has taken over the durable subscription");
    }
    const auto go_on = [this, name, key, filter = reader.filter](const std::string& error) {
        if (!error.empty()) {
            return dismiss(key, error);
        }
        enter(*durables_.at(name), filter);
        attach(name, key);
    };
    is_same ? go_on("") : create(name, interest, go_on);
    durables_.at(name)->reader = key;
    readers_.emplace(key, name);
}

// The last reader's settlements must pass its worker and then the store before this one reads.
void Durables::attach(const Name& name, SubscriptionKey key) {
    const auto begin = [this, name, key](const std::string& /*error*/) {
        if (read_by(key) != nullptr) {
            const LocalInterests::Subscription& reader = *local_.subscriptions().at(key);
            output_.send_to_worker(reader.worker,
                                   dataplane::command::Attach{reader.number, holder_of(name)});
            durables_.at(name)->is_attached = true;
            on_change_();
        }
    };
    output_.broadcast(dataplane::command::Barrier{}, [this, begin](auto /*results*/) {
        output_.use_store([](storage::Store&) {}, begin);
    });
}

void Durables::dismiss(SubscriptionKey key, const std::string& reason) {
    on_unsubscribed(key);
    if (const auto found = local_.subscriptions().find(key);
        found != local_.subscriptions().end()) {
        output_.send_to_worker(found->second->worker,
                               dataplane::command::Refuse{found->second->number, reason});
    }
}

void Durables::request(unsigned worker, const dataplane::notice::Subscribed& request,
                       const Name& name, std::string_view token) {
    using namespace dataplane::command;
    const auto answer = [this, worker, number = request.number](const std::string& error) {
        output_.send_to_worker(worker, error.empty() ? dataplane::Command(Confirm{number})
                                                     : Refuse{number, error});
    };
    requests_[request.key].reset();
    if (request.purpose == Purpose::removal) {
        const Durable* const known = durables_.contains(name) ? durables_.at(name).get() : nullptr;
        const std::string refusal = known == nullptr ? ""
                                    : known->reader
                                        ? std::string(in_use)
                                        : output_.refusal_of(request.key.client, known->interest);
        return refusal.empty() ? remove(name, answer) : answer(refusal);
    }
    if (const auto holder = client_ids_.find(name); holder != client_ids_.end()) {
        const ClientId old = holder->second;
        if (old.token != token) {
            return answer("another connection has that client id");
        }
        // Its gateway has yet to find out that the client has left that connection.
        output_.send_to_worker(old.worker, Refuse{old.number, "the client has connected again"});
        while (readers_.lower_bound({old.key.client, 0}) !=
               readers_.upper_bound({old.key.client, UINT32_MAX})) {
            dismiss(readers_.lower_bound({old.key.client, 0})->first,
                    "the client has connected again");
        }
        requests_[old.key].reset();
    }
    client_ids_[name] = {request.key, worker, request.number, std::string(token)};
    requests_[request.key] = name;
    answer("");
}

void Durables::on_unsubscribed(SubscriptionKey key) {
    if (const auto request = requests_.extract(key); request && request.mapped()) {
        client_ids_.erase(*request.mapped());
    }
    if (const auto reader = readers_.extract(key); reader && durables_.contains(reader.mapped())) {
        Durable& durable = *durables_.at(reader.mapped());
        durable.reader.reset();
        durable.is_attached = false;
    }
}

void Durables::on_summary(const storage::Summary& summary) {
    std::set<Name> full;
    for (const storage::Summary::Held& held : summary.held) {
        if (Name name{held.tenant, held.name};
            held.kind == storage::HolderKind::durable && held.is_full && durables_.contains(name)) {
            full.insert(std::move(name));
        }
    }
    if (std::exchange(full_, full) != full) {
        on_change_();
    }
}

const Durables::Durable* Durables::read_by(SubscriptionKey key) const {
    const auto found = readers_.find(key);
    return found != readers_.end() ? durables_.at(found->second).get() : nullptr;
}

bool Durables::is_in_force(SubscriptionKey reader) const {
    const Durable* const durable = read_by(reader);
    return durable != nullptr && durable->is_attached && is_ready_ &&
           !book_.defers(durable->id, durable->interest);
}

bool Durables::is_ready() {
    is_ready_ = is_ready_ || std::ranges::all_of(durables_, [this](const auto& entry) {
                    const Durable& durable = *entry.second;
                    return durable.id != 0 && !durable.is_changing &&
                           !book_.defers(durable.id, durable.interest);
                });
    return is_ready_;
}

std::shared_ptr<const dataplane::Durables> Durables::table(const RemoteInterests& own) {
    if (table_) {
        return table_;
    }
    auto table = std::make_shared<dataplane::Durables>(book_.snapshot());
    for (const auto& [name, durable] : durables_) {
        if (const Interest& interest = durable->interest; durable->id != 0) {
            std::vector digests{wire::Loss::everyone, interest.digest(),
                                dataplane::digest_of(interest.topic)};
            wire::for_each_digest_for(interest.topic, 0,
                                      [&](std::uint64_t digest) { digests.push_back(digest); });
            table->all.push_back({durable->id, holder_of(name), name.first,
                                  wire::scope_of(interest.topic),
                                  durable->is_inherited ? 0 : own.version_of(interest),
                                  interest.topic, std::move(digests)});
        }
    }
    std::ranges::sort(table->all, {}, &dataplane::Durables::Durable::id);
    return table_ = is_ready() ? table : nullptr;
}

} // namespace trunkline::ctrl
