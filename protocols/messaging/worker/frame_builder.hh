#pragma once

#include "base/memory/scratch.hh"
#include "dataplane/port.hh"
#include "gateway/session/body.hh"
#include "wire/properties.hh"

namespace trunkline::gateway {

/// The frame that a client is sending, put together from whatever order its protocol has.
///
/// Call begin(), then add properties and body in any order, then finish() until it returns true.
/// After a fault the rest is taken and thrown away. A call that has to wait wakes the client's job.
class FrameBuilder {
public:
    FrameBuilder(dataplane::Context& context, dataplane::Publisher& publisher,
                 const dataplane::Access& access);

    /// `name` is a topic as clients give it, with a tenant or a shard if they like. `fault` is
    /// for a destination that is no topic.
    void begin(std::string_view name, std::string_view fault = {});
    void add(const wire::Property& property);
    void set_key(std::string_view key);
    /// For the expiry, the priority and the kind. The first is set before any of the body.
    wire::FrameFields& fields() { return fields_; }

    /// The first reason is kept.
    void refuse(const dataplane::Task::Reason& reason);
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

    dataplane::Context& context_;
    dataplane::Publisher& publisher_;
    const dataplane::Access& access_;
    Scratch memory_; // The properties, then a stage for a body that is small so far.

    Address address_;
    wire::FrameFields fields_;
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
    bool is_open_ = false;
};

} // namespace trunkline::gateway
