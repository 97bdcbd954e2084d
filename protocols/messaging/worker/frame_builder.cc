#include "protocols/messaging/worker/frame_builder.hh"

#include "gateway/session/reasons.hh"
#include "protocols/messaging/worker/jms.hh"

namespace trunkline::gateway {
namespace {

/// A body known to be larger goes straight into buffers of its own.
constexpr std::size_t known_staged_bytes_max = 48 * kib;
constexpr std::size_t staged_bytes_max = wire::payload_bytes_max - wire::head_bytes_max;

constexpr std::string_view head_too_large =
    "a frame's topic and properties can have 32 KiB at most";

} // namespace

FrameBuilder::FrameBuilder(dataplane::Context& context, dataplane::Job& client,
                           dataplane::Publisher& publisher, const dataplane::Access& access)
    : context_(context), publisher_(publisher), access_(access), memory_(wire::payload_bytes_max),
      gate_(context.temporaries, client) {}

void FrameBuilder::begin(std::string_view names, std::string_view fault) {
    abandon();
    transaction_ = nullptr;
    key_hash_.reset();
    later_names_.clear();
    is_open_ = true;
    if (!fault_.empty() || !fault.empty()) {
        fault_ = {fault};
    }
    if (fault.empty() && (names.empty() || names != address_.given.view())) {
        const std::size_t first_end = names.find(',');
        later_names_ = first_end != names.npos ? names.substr(first_end + 1) : "";
        // None gets it unless all can.
        for (wire::Parts later(later_names_, ','); !later_names_.empty() && later.has_more();) {
            resolve(later.next());
        }
        resolve(names.substr(0, first_end));
    }
    fields_ = {address_.topic.view(), address_.key_hash, {memory_.data(), 0}};
    expect(std::nullopt);
}

// Each topic has a shard of its own, which keeps its order and spreads topics over the workers.
void FrameBuilder::resolve(std::string_view name) {
    address_ = {};
    const dataplane::Access::Named to = access_.target(name);
    if (!to.error.empty()) {
        refuse({to.error});
    } else if (!publisher_.enter(to.tenant)) {
        refuse({too_many_tenants_reason});
    } else {
        const std::string_view topic = to.name.view();
        const std::int32_t own_hash =
            topic == wire::global_topic ? 0 : wire::try_hash_shard_key(topic).value_or(0);
        address_ = {
            to.tenant, {name}, {topic}, to.key_hash.value_or(own_hash), to.key_hash.has_value()};
    }
}

void FrameBuilder::add(const wire::Property& property) {
    const std::size_t size = fields_.properties.size() + wire::encoded_size(property);
    if (property.name.empty() || property.name.size() > wire::property_name_bytes_max) {
        refuse({"a property's name must have 1 to 255 bytes"});
    } else if (size > wire::head_bytes_max) {
        refuse({head_too_large});
    } else if (property.name == jms::retain_property) {
        jms::with_text(property.value, [this](std::string_view text) {
            fields_.retained = equals_in_any_case(text, "true");
        });
    } else {
        wire::write_property(memory_.data() + fields_.properties.size(), property);
        fields_.properties = {memory_.data(), size};
        memory_.touch(size);
    }
}

void FrameBuilder::set_key(std::string_view key) {
    const std::optional<std::int32_t> hash = wire::try_hash_shard_key(key);
    if (!hash) {
        refuse({"a shard key must be UTF-8"});
    } else {
        key_hash_ = hash;
        fields_.key_hash = address_.names_shard ? address_.key_hash : *hash;
    }
}

void FrameBuilder::refuse(const dataplane::Task::Reason& reason) {
    if (fault_.empty()) {
        fault_ = reason;
    }
}

void FrameBuilder::expect(std::optional<std::size_t> body_bytes, std::size_t later_property_bytes) {
    expected_bytes_ = body_bytes;
    later_property_bytes_ = later_property_bytes;
    stage_bytes_ = body_bytes > known_staged_bytes_max ? 0 : staged_bytes_max;
    if (body_bytes > wire::body_bytes_max) {
        refuse({body_too_large_reason});
    }
}

// The head is written last, into room that is left for it. What it does not need is padding.
bool FrameBuilder::spill() {
    head_room_ = std::min(fields_.head_bytes() + later_property_bytes_, wire::head_bytes_max);
    const wire::Tier tier = wire::tier_for(fields_.topic);
    chain_ = expected_bytes_ ? publisher_.begin_frame(head_room_ + *expected_bytes_, tier)
                             : publisher_.begin_growing_frame(tier);
    if (chain_ == nullptr) {
        return false;
    }
    filling_ = chain_;
    filled_bytes_ = store(chain_->data + head_room_, stage().first(body_bytes_)) - chain_->data;
    progressed_at_ = context_.now;
    return true;
}

MutableBytes FrameBuilder::room() {
    if (!fault_.empty()) {
        return {stage().data(), staged_bytes_max};
    }
    if (chain_ == nullptr && body_bytes_ < stage_bytes_) {
        return stage().subspan(body_bytes_);
    }
    if (chain_ == nullptr && !spill()) {
        return {};
    }
    if (filled_bytes_ == filling_->size) {
        if (!filling_->next && publisher_.grow_frame(*filling_) == nullptr) {
            return {};
        }
        filling_ = filling_->next.get();
        filled_bytes_ = 0;
        progressed_at_ = context_.now;
    }
    return {filling_->data + filled_bytes_, filling_->size - filled_bytes_};
}

void FrameBuilder::commit(std::size_t count) {
    body_bytes_ += count;
    filled_bytes_ += count;
    if (chain_ == nullptr || !fault_.empty()) {
        memory_.touch(wire::head_bytes_max + std::min(body_bytes_, staged_bytes_max));
    }
    if (is_oversize()) {
        refuse({body_too_large_reason});
    }
}

bool FrameBuilder::write(Bytes& bytes) {
    while (!bytes.empty()) {
        const std::size_t count = move_bytes(bytes, room());
        if (count == 0) {
            return false;
        }
        commit(count);
    }
    return true;
}

Body FrameBuilder::body() const {
    if (!fault_.empty()) {
        return {};
    }
    return chain_ != nullptr ? Body(*chain_, head_room_, body_bytes_)
                             : Body(stage().first(body_bytes_));
}

std::optional<std::pair<BufferRef, Body>> FrameBuilder::take_body() {
    if (chain_ == nullptr) {
        expected_bytes_ = body_bytes_;
        if (!spill()) {
            return std::nullopt;
        }
    }
    std::pair<BufferRef, Body> taken{chain_, body()};
    abandon();
    progressed_at_ = context_.now;
    return taken;
}

bool FrameBuilder::append(Bytes body) {
    const MutableBytes room = publisher_.append(
        fields_.key_hash, fields_.head_bytes() + body.size(), wire::tier_for(fields_.topic));
    is_open_ = room.empty();
    if (!room.empty()) {
        store(fields_.write_head(room.data(), body.size()), body);
    }
    return !room.empty();
}

void FrameBuilder::seal_chain() {
    std::fill(fields_.write_head(chain_->data, body_bytes_), chain_->data + head_room_,
              std::byte{});
    auto header = load<wire::FrameHeader>(chain_->data);
    header.head_bytes = static_cast<std::uint16_t>(head_room_);
    store(chain_->data, header);

    Buffer* last = chain_;
    std::size_t left = head_room_ + body_bytes_;
    for (; left > last->size; last = last->next.get()) {
        left -= last->size;
    }
    last->size = static_cast<std::uint32_t>(left);
    last->next = nullptr;
    is_whole_ = true;
}

/// False while it must wait to hear of a temporary destination.
bool FrameBuilder::may_go() {
    using Verdict = dataplane::TemporaryGate::Verdict;
    const Verdict verdict = wire::is_temporary(wire::kind_of(address_.topic.view()))
                                ? gate_.check(address_.tenant, address_.topic.view(), context_.now)
                                : Verdict::goes;
    if (verdict == Verdict::is_gone) {
        refuse({"that temporary destination is gone"});
    }
    return verdict != Verdict::waits;
}

bool FrameBuilder::send_copies() {
    while (may_go()) {
        dataplane::FrameCopy copy(*original_, 0);
        copy.fields.topic = address_.topic.view();
        copy.fields.key_hash =
            address_.names_shard ? address_.key_hash : key_hash_.value_or(address_.key_hash);
        if (fault_.empty() && !(transaction_ != nullptr ? transaction_->add(address_.tenant, copy)
                                                        : publisher_.publish(copy))) {
            break;
        }
        if (later_names_.empty()) {
            return end();
        }
        const std::size_t first_end = std::min(later_names_.find(','), later_names_.size());
        resolve(std::string_view(later_names_).substr(0, first_end));
        later_names_.erase(0, first_end + 1);
    }
    return false;
}

bool FrameBuilder::end() {
    if (!fault_.empty()) {
        context_.counters.frame_drops[dataplane::FrameDrop::refused].add(
            std::exchange(is_ignored_, false) ? 0 : 1);
        publisher_.abandon_frame();
        if (transaction_ != nullptr) {
            transaction_->doom(fault_.view());
        }
    }
    chain_ = nullptr;
    original_ = nullptr;
    is_open_ = false;
    return true;
}

bool FrameBuilder::finish(Bytes& last) {
    if (original_) {
        return send_copies();
    }
    const bool is_direct = body_bytes_ == 0 && last.size() <= stage_bytes_ && !is_copied();
    if (!is_direct && !write(last)) {
        return false;
    }
    progressed_at_ = never;
    if (fields_.head_bytes() > (chain_ != nullptr ? head_room_ : wire::head_bytes_max)) {
        refuse({head_too_large});
    } else if (fields_.head_bytes() > wire::queued_head_bytes_max &&
               (is_copied() || fields_.retained || wire::is_queue(wire::kind_of(fields_.topic)))) {
        refuse({queued_head_reason});
    }
    if (fault_.empty() && !is_copied() && !may_go()) {
        return false;
    }
    if (!fault_.empty()) {
        return end();
    }
    if (chain_ == nullptr && !is_copied()) {
        return append(is_direct ? last : stage().first(body_bytes_));
    }
    if (chain_ == nullptr) {
        expected_bytes_ = body_bytes_;
        if (!spill()) {
            return false;
        }
        progressed_at_ = never;
    }
    if (!is_whole_) {
        seal_chain();
    }
    if (!is_copied()) {
        return publisher_.end_frame() && end();
    }
    original_ = publisher_.take_frame();
    return send_copies();
}

void FrameBuilder::abandon() {
    if (std::exchange(chain_, nullptr) != nullptr) {
        publisher_.abandon_frame();
    }
    original_ = nullptr;
    gate_.stop();
    progressed_at_ = never;
    body_bytes_ = 0;
    is_whole_ = false;
}

void FrameBuilder::note_missed(std::string_view name) {
    resolve(name);
    if (!address_.topic.empty()) {
        publisher_.note_missed(address_.topic.view(), address_.key_hash);
    }
}

} // namespace trunkline::gateway
