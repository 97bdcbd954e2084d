#pragma once

#include "base/memory/scratch.hh"
#include "dataplane/port.hh"
#include "gateway/session/body.hh"
#include "protocols/messaging/worker/name_list.hh"
#include "wire/properties.hh"

namespace trunkline::gateway {

/// The frame that a client is sending, put together from whatever order its protocol has.
///
/// Call begin(), then add properties and body in any order, then finish() until it returns true.
/// After a fault the rest is taken and thrown away. A call that has to wait wakes the client's job.
class FrameBuilder {
public:
    FrameBuilder(dataplane::Context& context, dataplane::Job& client,
                 dataplane::Publisher& publisher, const dataplane::Access& access);

    /// `names` are as in a NameList, each with a tenant or a shard if the client likes.
    void begin(std::string_view names, std::string_view fault = {});
    /// True if that is the one topic, with no fault, that the last frame had.
    bool has_last_sent_to(std::string_view topic) const {
        return !topic.empty() && topic == address_.given.view() &&
               wire::kind_of(topic) == wire::Kind::topic;
    }
    /// The next frame's name is checked anew.
    void forget_name() { address_.given = {}; }
    /// The frame goes there, and is not published.
    void set_transaction(dataplane::Transaction& transaction) { transaction_ = &transaction; }
    void add(const wire::Property& property);
    void set_key(std::string_view key);
    /// For the expiry, the priority and the kind. The first is set before any of the body.
    wire::FrameFields& fields() { return fields_; }

    /// The first reason is kept.
    void refuse(const dataplane::Task::Reason& reason);
    /// The frame is read and let go, and is not counted.
    void ignore() {
        is_ignored_ = true;
        refuse({"it is ignored"});
    }
    /// True if the last frame is kept for later readers, who must find it once it is confirmed.
    bool is_kept() const {
        return fields_.retained || wire::is_queue(wire::kind_of(address_.topic.view()));
    }
    bool is_open() const { return is_open_; }
    std::string_view fault() const { return fault_.view(); }
    bool is_oversize() const { return body_bytes_ > wire::body_bytes_max; }

    /// The body's size if that is known, and a bound on the properties that will follow its start.
    void expect(std::optional<std::size_t> body_bytes, std::size_t later_property_bytes = 0);

    /// Where the body goes on. Empty if it must wait for memory.
    MutableBytes room();
    void commit(std::size_t count);
    /// Takes from the front of `bytes`. False if some must wait.
    bool write(Bytes& bytes);

    Body body() const;
    void cut_body(std::size_t size) { body_bytes_ = size; }
    /// Gives the body away, to start on another. Nothing if it must wait for memory.
    std::optional<std::pair<BufferRef, Body>> take_body();

    /// `last` is the end of the body. If it is all of it, it is copied only once.
    bool finish(Bytes& last);
    bool finish() {
        Bytes none;
        return finish(none);
    }
    void abandon();
    /// On the worker, when the client goes.
    void close() {
        abandon();
        later_names_.clear();
        later_names_.shrink_to_fit();
    }

    /// Between frames. Tells a topic's subscribers that they may have missed some.
    void note_missed(std::string_view name);

    /// Since when it has held the pool's memory without a buffer's worth of progress, or never.
    Time progressed_at() const { return progressed_at_; }

    std::size_t grown_bytes() const { return memory_.grown_bytes(); }
    void shrink() {
        if (!is_open_) {
            memory_.shrink();
        }
    }

private:
    struct Address {
        dataplane::TenantId tenant = 0;
        dataplane::TopicName given;
        dataplane::TopicName topic;
        std::int32_t key_hash = 0;
        bool names_shard = false;
    };

    void resolve(std::string_view name);
    MutableBytes stage() const { return {memory_.data() + wire::head_bytes_max, stage_bytes_}; }
    bool spill();
    bool append(Bytes body);
    void seal_chain();
    bool is_copied() const { return transaction_ != nullptr || !later_names_.empty(); }
    bool may_go();
    bool send_copies();
    bool end();

    dataplane::Context& context_;
    dataplane::Publisher& publisher_;
    const dataplane::Access& access_;
    Scratch memory_; // The properties, then a stage for a body that is small so far.

    Address address_;
    wire::FrameFields fields_;
    std::optional<std::int32_t> key_hash_;
    dataplane::TemporaryGate gate_;

    // A frame for a transaction or for several destinations is built once, and then copied.
    dataplane::Transaction* transaction_ = nullptr;
    std::pmr::string later_names_{context_.memory.nodes()};
    BufferRef original_;

    dataplane::Task::Reason fault_;
    std::size_t body_bytes_ = 0;
    std::optional<std::size_t> expected_bytes_;
    std::size_t later_property_bytes_ = 0;
    std::size_t stage_bytes_ = 0;

    Buffer* chain_ = nullptr; // The publisher's, for a body that has left the stage.
    std::size_t head_room_ = 0;
    Buffer* filling_ = nullptr;
    std::size_t filled_bytes_ = 0; // Of that one.
    Time progressed_at_ = never;   // While it waits for a body with the pool's memory in hand.
    bool is_whole_ = false;
    bool is_ignored_ = false;
    bool is_open_ = false;
};

} // namespace trunkline::gateway
