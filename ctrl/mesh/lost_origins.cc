#include "ctrl/mesh/lost_origins.hh"

namespace trunkline::ctrl {

using dataplane::command::FindArrivals;

void LostOrigins::add(RunId run, dataplane::command::Announce announce) {
    untold_.push_back(std::make_shared<Untold>(run, std::move(announce)));
}

void LostOrigins::tell_at_once(RunId run) {
    untold_.remove_if([&](const std::shared_ptr<Untold>& untold) {
        if (untold->run == run) {
            output_.broadcast(untold->announce, nullptr);
        }
        return untold->run == run;
    });
}

void LostOrigins::poll(const std::function<bool(std::string_view node)>& owes_frames) {
    for (const std::shared_ptr<Untold>& untold : untold_) {
        if (!owes_frames(untold->announce.gap.origin.view()) &&
            !std::exchange(untold->is_asking, true)) {
            output_.broadcast(FindArrivals{untold->run},
                              [this, weak = std::weak_ptr(untold)](auto answers) {
                                  if (const auto asked = weak.lock()) {
                                      on_answers(asked, answers);
                                  }
                              });
        }
    }
}

void LostOrigins::on_answers(const std::shared_ptr<Untold>& untold,
                             std::span<const dataplane::Command> answers) {
    untold->is_asking = false;
    dataplane::command::Announce& announce = untold->announce;
    std::set<dataplane::TenantId> behind;
    for (const dataplane::Command& answer : answers) {
        const auto& tenants = std::get<FindArrivals>(answer).tenants;
        if (tenants.size() == tenants.capacity()) {
            return;
        }
        std::ranges::copy_if(tenants, std::inserter(behind, behind.end()), [&](auto tenant) {
            return announce.only_tenants.empty() ||
                   std::ranges::binary_search(announce.only_tenants, tenant);
        });
    }
    announce.later_tenants.assign(behind.begin(), behind.end());
    output_.broadcast(announce, nullptr);
    announce.only_tenants = std::exchange(announce.later_tenants, {});
    if (behind.empty()) {
        untold_.remove(untold);
    }
}

} // namespace trunkline::ctrl
