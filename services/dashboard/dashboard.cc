#include "services/dashboard/dashboard.hh"

#include "base/text/words.hh"
#include "protocols/websocket/upgrade.hh"
#include "services/dashboard/page_files.hh"

namespace trunkline::ctrl {
namespace {

constexpr std::string_view updates_path = "/api/dashboard";
constexpr std::size_t viewers_max = 32;
constexpr Duration update_spacing = std::chrono::milliseconds(500);
constexpr Duration viewer_patience = std::chrono::seconds(10);

const PageFile* page_file_at(std::string_view path) {
    const std::span<const PageFile> files = page_files();
    const auto found = std::ranges::find(files, path, &PageFile::path);
    return found != files.end() ? &*found : nullptr;
}

/// Browsers let any page open a WebSocket, and only say whose it is. Another port is another site.
bool is_from_own_page(const HttpRequest& request) {
    const std::string origin = text::lower(request.origin);
    const std::string host = text::lower(request.host);
    return origin.empty() || origin == "http://" + host || origin == "https://" + host;
}

} // namespace

bool Dashboard::has(std::string_view path) {
    return path == updates_path || page_file_at(path) != nullptr;
}

HttpResponse Dashboard::serve(const HttpRequest& request) {
    const PageFile* file = page_file_at(request.path);
    return file != nullptr ? HttpResponse{200, file->content_type, std::string(file->body)}
                           : admit(request);
}

HttpResponse Dashboard::admit(const HttpRequest& request) {
    if (!is_from_own_page(request)) {
        return refuse(Refusal::other_site, 403, "only the gateway's own page may read this");
    }
    const auto parsed = edge::websocket::parse_upgrade(request.head).value();
    if (const auto* rejection = std::get_if<edge::websocket::Rejection>(&parsed)) {
        return refuse(Refusal::malformed, rejection->status,
                      rejection->status == 426 ? "this path is for WebSockets of version 13"
                                               : rejection->reason);
    }
    if (viewers_.size() == viewers_max) {
        return refuse(Refusal::limit, 503,
                      "the dashboard has " + std::to_string(viewers_max) + " viewers already");
    }
    const std::string response = std::get<edge::websocket::Upgrade>(parsed).accept("");
    return {.take_over = [this, response](Descriptor socket) {
        viewers_.emplace_back(host_.setup, std::move(socket), response);
        present_.set(viewers_.size());
        if (!is_updating_) {
            update();
        }
    }};
}

HttpResponse Dashboard::refuse(Refusal refusal, unsigned status, const std::string& reason) {
    host_.refusals.admin[refusal].add();
    return {status, plain_text, reason + "\n"};
}

// One copy is under way at a time and serves all viewers, so the control core's load is the same
// however many come and go.
void Dashboard::update() {
    is_updating_ = !viewers_.empty();
    if (is_updating_) {
        take_overview_([this](const Overview& overview) {
            push(render_json(host_, overview));
            next_update_.set(update_spacing, [this] { update(); });
        });
    }
}

void Dashboard::push(const std::string& message) {
    const Time now = Clock::now();
    viewers_.remove_if([](const Viewer& viewer) { return viewer.is_gone(); });
    stalled_.add(viewers_.remove_if(
        [now](const Viewer& viewer) { return viewer.busy_for(now) > viewer_patience; }));
    present_.set(viewers_.size());
    for (Viewer& viewer : viewers_) {
        if (viewer.busy_for(now)) {
            updates_skipped_.add();
        } else {
            viewer.send(message, now);
        }
    }
}

} // namespace trunkline::ctrl
