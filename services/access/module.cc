#include "gateway/admin/report.hh"
#include "gateway/clients/clients.hh"
#include "services/access/rules.hh"

namespace trunkline::gateway::access {
namespace {

/// Tells the gateway what each client may do. The sessions and the call paths enforce it.
class AccessModule final : public Module {
public:
    explicit AccessModule(const Host& host) : refusals_(host.clients.access_refusals()) {
        host.clients.set_authority([&host](const Principal& client, const Config& config) {
            return rights_of(client, config, host.identity);
        });
    }

    Reporter report(const std::optional<std::string>& /*only_tenant*/) const override {
        return [refusals = refusals_](Report& report) {
            for (std::size_t i = 0; i < refusals->size(); ++i) {
                const std::string operation(name_of(static_cast<Rights::Operation>(i)));
                report.metrics.add("access_refusals_total", "What no access rule allowed.",
                                   {{"operation", operation}}, (*refusals)[i].load());
            }
        };
    }

private:
    std::shared_ptr<Rights::Refusals> refusals_;
};

void carry_rules(Config& to, const Config& from) {
    to.of<Settings>() = from.of<Settings>();
}

void resolve_rules(Config& config, const GivenValues& /*given*/) {
    check_rules(config.of<Settings>());
}

} // namespace

extern const ModuleType module_type{.section = rule_heading,
                                    .read_section = add_rule_setting,
                                    .carry_section = carry_rules,
                                    .refuses_misspelt_heading = true,
                                    .resolve = resolve_rules,
                                    .create = create<AccessModule>};

} // namespace trunkline::gateway::access
