#pragma once

// The client library of the Trunkline gateway. C++20; link with `pkg-config --libs trunkline`.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#define TRUNKLINE_API __attribute__((visibility("default")))

namespace trunkline::client {

using Timeout = std::chrono::milliseconds;
inline constexpr Timeout forever = Timeout::max();

inline constexpr std::size_t body_bytes_max = std::size_t{64} << 20U;
inline constexpr std::size_t payload_bytes_max = std::size_t{256} << 10U; ///< Of a call or answer.

/// Later versions may add codes.
enum class ErrorCode : std::uint8_t {
    unreachable,     ///< No connection could be made, or made again in time.
    bad_credentials, ///< A TLS file cannot be used.
    refused,         ///< The gateway said no, or one side did not accept the other's certificate.
    connection_lost, ///< Frames may not have arrived, because the connection broke.
    timed_out,
    interrupted,  ///< By a signal handler or by interrupt().
    queue_full,   ///< The answer is behind deliveries that have no room: call receive().
    no_such_node, ///< The gateway knows no node of that name.
    no_answer,    ///< The gateway has no route to the node, or the node did not answer it.
    call_failed,  ///< The callee said so.
    busy,         ///< A queue on the way was full. The callee has not got the call.
    held,         ///< A gateway is out of reach. Its frames are stored, and still to arrive.
    lost,         ///< Some frames will never arrive.
    store_failed, ///< A store is full or fails. The frames are in memory only, and may yet arrive.
    rolled_back,  ///< Nothing of the transaction has taken effect.
    must_reconnect, ///< With `manual_reconnect`: call reconnect(), and then try again.
};

/// Every failure but a wrong argument, which is std::invalid_argument. The client stays usable.
class TRUNKLINE_API Error : public std::runtime_error {
public:
    Error(ErrorCode code, const std::string& reason);
    ~Error() override;

    ErrorCode code() const noexcept { return code_; }

private:
    ErrorCode code_;
};

struct Options {
    /// The gateway's local socket. With neither this nor `address`, the usual places are tried.
    std::string socket_path{};

    /// `host:port` or `[IPv6]:port`, for mutual TLS with these three PEM files.
    std::string address{};
    std::string tls_ca{};
    std::string tls_cert{};
    std::string tls_key{};

    /// For one attempt at one gateway, handshakes included.
    Timeout connect_timeout = std::chrono::seconds(5);
    /// How long to keep trying after a connection is lost. Zero never reconnects.
    Timeout reconnect_timeout = std::chrono::seconds(30);
    /// How much is kept for receive() while other calls wait.
    std::size_t receive_queue_bytes = 2 * body_bytes_max;
    /// On the local socket, frames travel in memory that is shared with the gateway, if it offers.
    bool shared_memory = true;

    /// Other gateways, tried in turn when one cannot be reached or is stopping. Each is a socket's
    /// path if it holds a slash, and otherwise an address, which needs the TLS files.
    std::vector<std::string> fallbacks{};

    /// A PEM file of revocation lists. It is read again for each connection.
    std::string tls_crl{};
    /// A call that would have to connect throws `must_reconnect` instead. So only the constructor
    /// and reconnect() can take longer than they were told to.
    bool manual_reconnect = false;
    /// If it is set, a signal does not end a wait by itself. This is asked then, and five times a
    /// second during waits, whether to end it. It must not call the client, but for interrupt().
    std::function<bool()> should_interrupt{};
};

/// The property types of JMS.
using PropertyValue = std::variant<bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t,
                                   float, double, std::string_view>;

struct Property {
    std::string_view name;
    PropertyValue value;

    bool operator==(const Property&) const = default;
};

enum class Kind : std::uint8_t {
    topic, ///< Every subscription gets each frame.
    queue, ///< One consumer does, and the frame waits for it.
    temporary_topic,
    temporary_queue,
};

struct Destination {
    Kind kind = Kind::topic;
    std::string name{};

    bool operator==(const Destination&) const = default;
};

struct PublishOptions {
    /// UTF-8. Frames with the same key stay in order, as do those with none.
    std::optional<std::string_view> key{};
    std::vector<Property> properties{};
    /// 0 to 9.
    int priority = 4;
    /// Zero is no limit.
    std::chrono::milliseconds time_to_live{0};
    /// Tells subscribers that the body is text.
    bool text = false;
    /// Lets this frame wait for later ones, to share a wake-up. It leaves at the latest with
    /// the next flush(), publish() without `more`, or receive() that finds nothing queued.
    bool more = false;
    /// Asks for the gateways that the frame passes to be recorded: see Message::trail().
    bool trace = false;
    /// The frame goes ahead of others and slows nobody; a slow path sheds the oldest instead.
    bool telemetry = false;

    /// What the name stands for. A queue takes no key, trace or telemetry.
    Kind kind = Kind::topic;
    /// A frame in a queue is kept in memory, and ends with its gateway's run.
    bool transient = false;
    /// It is kept as its topic's last value: see SubscribeOptions::retained. An empty one ends
    /// that.
    bool retain = false;
    /// Where a reply should go. It is read only during the call.
    const Destination* reply_to = nullptr;
};

/// Fills all of a frame's body. It must not call the client.
using BodyWriter = std::function<void(std::span<std::byte> body)>;

enum class SubscriptionId : std::uint32_t {};

enum class WhenBehind : std::uint8_t {
    wait, ///< Publishers are slowed.
    drop, ///< Frames are dropped, and a Gap says so.
};

struct SubscribeOptions {
    WhenBehind when_behind = WhenBehind::wait;
    Timeout timeout = std::chrono::seconds(30);
    /// For `global.event` only. The gateways' route advertisements come too, as text frames whose
    /// property `cresco_msg_type` is `route_lsa`.
    bool adverts = false;
    /// A JMS selector on the properties, and a regular expression to find in the body.
    std::string selector{};
    std::string pattern{};

    /// Each topic's last value comes first. It takes no `pattern`.
    bool retained = false;
};

struct QueueOptions {
    Timeout timeout = std::chrono::seconds(30);
    std::string selector{};
    /// How many frames it may have unsettled: 1 to 65,535.
    unsigned prefetch = 100;
    /// While it is there, no other consumer gets frames.
    bool exclusive = false;
    /// -128 to 127. Consumers with a higher one are served first, as long as they have room.
    int priority = 0;
};

struct Subscription {
    SubscriptionId id{};
    /// Gateways that did not confirm in time. What they publish just now may be missed.
    std::vector<std::string> unconfirmed{};
    Destination destination{};
};

/// A frame, read where it lies. It and its views are valid until the client's next receive(), so
/// they can be passed to publish().
class TRUNKLINE_API Message {
public:
    SubscriptionId subscription() const noexcept { return subscription_; }
    /// The topic or queue that it was sent to.
    std::string_view topic() const noexcept;
    Kind kind() const noexcept;
    std::optional<Destination> reply_to() const;
    std::span<const std::byte> body() const noexcept;
    /// The body as characters, whether or not is_text().
    std::string_view text() const noexcept;
    bool is_text() const noexcept;
    std::int32_t key_hash() const noexcept;
    int priority() const noexcept;
    /// Milliseconds since 1970, if the frame has a time to live.
    std::optional<std::uint64_t> expires_at_ms() const noexcept;
    std::optional<PropertyValue> property(std::string_view name) const;
    std::vector<Property> properties() const;
    /// The node ids from a traced frame's origin to this gateway. Empty for any other frame, for
    /// one over about 256 KiB, and for one that never left its gateway.
    std::vector<std::string_view> trail() const;
    /// True if it may have been given before, by a queue or a durable subscription.
    bool is_redelivered() const noexcept { return delivery_count() > 1; }
    /// From 1. Only a queue counts past 2.
    unsigned delivery_count() const noexcept;
    /// True for a last value from before the subscription.
    bool is_retained() const noexcept;

private:
    friend class Inbox;
    friend class KeptMessage;
    friend class Session;
    Message(SubscriptionId subscription, const std::byte* frame)
        : subscription_(subscription), frame_(frame) {}

    SubscriptionId subscription_;
    const std::byte* frame_;
    std::uint64_t number_ = 0; // In its subscription, on its connection.
    std::uint32_t connection_ = 0;
    bool is_redelivered_ = false;
};

enum class GapCause : std::uint8_t {
    unknown,     ///< The gateway is newer than this library.
    too_slow,    ///< The subscription chose `drop` and fell behind.
    shed,        ///< The origin could not reach this gateway, nor keep the frames for it.
    origin_lost, ///< The origin crashed or was forgotten, or a bridge there lost its broker.
    reconnected, ///< The client lost its connection. The subscription is in force again.
    congested,   ///< The origin gave up frames that a slow path could not carry.
    discarded,   ///< The origin held them past its `store_max_age_sec`, or forgot this gateway.
    damaged,     ///< On the disk of the gateway that held them.
};

/// The enumerator's name.
TRUNKLINE_API std::string_view to_string(GapCause cause) noexcept;

/// A subscription has, or may have, missed frames at this point.
struct Gap {
    SubscriptionId subscription{};
    GapCause cause = GapCause::unknown;
    /// Exact for `too_slow`. For other causes it is an upper bound, if it is known.
    std::optional<std::uint64_t> frames{};
    /// The gateway that the frames came from, if they came from one.
    std::string origin{};
    /// For `reconnected`, why the connection ended.
    std::string reason{};
};

struct CallOptions {
    /// The gateways cut it to their `controlplane_ttl`.
    Timeout timeout = std::chrono::seconds(30);
    /// The callee's, if it is not the caller's. Only a superuser may name another.
    std::string tenant{};
};

/// A call to this agent. Unless it is one-way, pass it to answer() or fail().
struct Call {
    /// A node id. A caller that has neither attached nor a certificate has its gateway's.
    std::string caller{};
    std::string caller_tenant{};
    std::string action{};
    std::string payload{};
    bool is_one_way = false;
    /// How long the caller had left to wait when the gateway passed the call on.
    Timeout timeout{};
    std::uint64_t id = 0;
};

/// Only a client that has attached gets calls.
using Event = std::variant<Message, Gap, Call>;

class Session;

/// Making and serving calls, which both kinds of connection can do. No call is ever sent twice.
class TRUNKLINE_API Rpc {
public:
    /// Waits for the answer of a gateway or an agent, anywhere in the mesh.
    std::string call(std::string_view node, std::string_view action, std::string_view payload = {},
                     const CallOptions& options = {});

    /// Waits only until the callee has the message.
    void send(std::string_view node, std::string_view action, std::string_view payload = {},
              const CallOptions& options = {});

    /// Becomes the agent `<region>_<name>`, and returns that id. With a certificate the name is the
    /// certificate's, and may be left out. Calls then come from receive(), but for `ping`, which it
    /// answers by itself.
    std::string attach(std::string_view name = {}, Timeout timeout = std::chrono::seconds(10));

    /// They do nothing if the connection that the call came on has been lost.
    void answer(const Call& call, std::string_view payload);
    void fail(const Call& call, std::string_view reason);

    /// Ends the current wait, or else the next. Safe in a signal handler and from any thread.
    void interrupt() noexcept;

    /// For poll(2) or an event loop. Whenever it is readable call process(), then receive() with no
    /// timeout until that gives nothing, and try_publish() if it had said no. It stays the same
    /// through reconnects. Do not read or close it. Throws std::system_error.
    ///
    /// From now on answer() and fail() do not wait either, and leave what remains to process().
    int descriptor();

    /// Sends and reads what it can without waiting. The descriptor then stays quiet about events
    /// until receive() has given nothing, and about room until try_publish() has said no.
    void process();

    /// Makes the attempt to connect for which `must_reconnect` was thrown, and throws what that
    /// call would have thrown. Does nothing if none is due.
    void reconnect();

protected:
    explicit Rpc(std::unique_ptr<Session> session);
    Rpc(Rpc&& other) noexcept;
    Rpc& operator=(Rpc&& other) noexcept;
    ~Rpc();

    /// For a call that may leave work for process().
    Session& session();

    std::unique_ptr<Session> session_;
};

/// A connection to a gateway, for one thread at a time. It starts no thread and raises no signal,
/// so it sends, reads and reconnects only during calls. An attempt to reconnect can make a call
/// outlast its own timeout, by up to `connect_timeout`.
///
/// Calls use a second connection, so that they never wait behind frames.
class TRUNKLINE_API Client : public Rpc {
public:
    /// Connects, with one attempt. The destructor does not wait: call flush() first.
    explicit Client(const Options& options = {});

    /// Blocks while the gateway pushes back. If it throws, the frame was not published.
    /// The topic `global.event.k` chooses shard k of `global.event`, in place of a key.
    void publish(std::string_view topic, std::span<const std::byte> body,
                 const PublishOptions& options = {});
    void publish(std::string_view topic, std::string_view body, const PublishOptions& options = {});

    /// The same, but false if the gateway has taken none of the frame within `timeout`. It is then
    /// not published. If it has taken a part, the rest is copied, and later calls send it.
    [[nodiscard]] bool try_publish(std::string_view topic, std::span<const std::byte> body,
                                   const PublishOptions& options = {}, Timeout timeout = {});
    [[nodiscard]] bool try_publish(std::string_view topic, std::string_view body,
                                   const PublishOptions& options = {}, Timeout timeout = {});

    /// publish(), for a body that is made now. `write` is called once, on the shared memory where
    /// it can be, which saves a copy. If it throws, the frame is not published.
    void publish_in_place(std::string_view topic, std::size_t body_bytes, const BodyWriter& write,
                          const PublishOptions& options = {});

    /// Returns once every destination gateway has all that was published. A failure is reported
    /// once, and concerns frames since the flush before. After `timed_out`, `interrupted` or
    /// `queue_full` their fate is still open, and another flush() goes on waiting.
    void flush(Timeout timeout = forever);

    /// The same, but for a gateway that is out of reach it is enough that this gateway has synced
    /// the frames to its disk. So it never throws `held`.
    void flush_stored(Timeout timeout = forever);

    /// In `topic`, `*` stands for one segment between dots, and `>` at the end for any number.
    /// Commas join several names.
    Subscription subscribe(std::string_view topic, const SubscribeOptions& options = {});

    /// Reads a subscription that this gateway keeps under `name`, and makes it if there is none.
    /// It collects frames while nobody reads, and gives each again until it is settled.
    Subscription subscribe_durable(std::string_view name, std::string_view topic,
                                   const SubscribeOptions& options = {});

    /// Competes for a queue's frames. Each stays its own until it settles it, and goes back to the
    /// queue if the subscription ends first.
    Subscription subscribe_queue(std::string_view queue, const QueueOptions& options = {});
    /// Gets copies of what a queue holds now. Behind the last, receive() returns nothing, once.
    Subscription browse(std::string_view queue, const QueueOptions& options = {});
    /// False from when receive() has reached a browser's end.
    bool is_browsing(SubscriptionId id) const noexcept;
    /// Makes a temporary topic or queue, for replies, which lasts as long as the subscription.
    Subscription subscribe_temporary(Kind kind = Kind::temporary_queue,
                                     const QueueOptions& options = {});

    /// The program is done with this frame, or with all up to it. They do not wait, and take a copy
    /// of a Message however old. They do nothing if its connection has been lost.
    void settle(const Message& message);
    void settle_through(const Message& message);
    /// For a queue's frame. It is dealt again, or goes to the queue `ActiveMQ.DLQ`.
    void release(const Message& message);
    void reject(const Message& message);

    /// What is published and settled from here on takes effect at commit(): all of it or none, even
    /// through a crash. rollback() gives the queued frames that were settled back.
    void begin();
    /// Returns as flush_stored() does. After `rolled_back` nothing has taken effect. After a lost
    /// connection or a timeout, either all has or nothing.
    void commit(Timeout timeout = forever);
    void rollback();

    /// Ends a durable subscription, and lets go of its frames. unsubscribe() only stops reading it.
    void remove_durable(std::string_view name);

    /// Does not wait. Nothing more is received for the subscription, not even what is queued.
    void unsubscribe(SubscriptionId id);

    /// Nothing, if the time ran out or the wait was interrupted. Throws `refused` for a
    /// subscription that the gateway has ended or would not restore.
    std::optional<Event> receive(Timeout timeout = forever);

    /// False from when a call finds the connection lost until one has made it again.
    bool is_connected() const noexcept;

    /// The gateway's node id and shard count, as of the latest connection.
    std::string gateway() const;
    unsigned shards() const noexcept;
};

/// Asks a gateway questions, for one thread at a time. No data delays its connection, which does
/// not count as a client's. A request that finds the connection lost makes one attempt to get it
/// back, whatever `reconnect_timeout` says. No request is ever sent twice.
class TRUNKLINE_API Control : public Rpc {
public:
    static constexpr Timeout timeout_default = std::chrono::seconds(10);

    /// Connects, with one attempt.
    explicit Control(const Options& options = {});

    /// The gateway's workers, links and subscriptions, as JSON.
    std::string status(Timeout timeout = timeout_default);

    /// The mesh's nodes and edges and the gateway's routes, as JSON.
    std::string routes(Timeout timeout = timeout_default);

    /// One round trip from the gateway to a node, as JSON: `rtt_ms`, and `hops`, the node ids after
    /// this gateway.
    std::string ping(std::string_view node, Timeout timeout = timeout_default);

    /// Has the gateway read its settings and certificates again. The outcome is JSON, whose
    /// `result` is `ok` or `failed`. Throws `refused` unless this client may administer the
    /// gateway.
    std::string reload(Timeout timeout = timeout_default);

    /// The next call to this agent. Nothing, if the time ran out or the wait was interrupted. It
    /// reconnects as Client::receive() does.
    std::optional<Call> receive(Timeout timeout = forever);
};

} // namespace trunkline::client
