#ifndef TRUNKLINE_CLIENT_H
#define TRUNKLINE_CLIENT_H

/* The C interface of the Trunkline client library. C99; link with `pkg-config --libs trunkline`.
 *
 * It follows <trunkline/client.hh> and <trunkline/files.hh>, which say more about each call.
 *
 * - In a struct of options, zero or NULL is the default. NULL in place of the struct is all of
 * them.
 * - Nothing that is passed in is used after the call, but for callbacks and their `context`.
 * - A `trunkline_result**` may be NULL if the result is not wanted. Otherwise free what it gives.
 * - One thread uses a handle at a time, unless a call says otherwise. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* As a timeout, in milliseconds. Any negative number does as well. */
#define TRUNKLINE_FOREVER (-1)

/* ---- Errors ---- */

/* Later versions may add more. The handle stays usable after each. */
typedef enum trunkline_status {
    TRUNKLINE_OK = 0,
    TRUNKLINE_AGAIN, /* No error: the time that was given has run out, and nothing has changed. */
    TRUNKLINE_INVALID_ARGUMENT,
    TRUNKLINE_SYSTEM_ERROR, /* errno says which. */
    TRUNKLINE_UNREACHABLE = 16,
    TRUNKLINE_BAD_CREDENTIALS,
    TRUNKLINE_REFUSED,
    TRUNKLINE_CONNECTION_LOST,
    TRUNKLINE_TIMED_OUT,
    TRUNKLINE_INTERRUPTED,
    TRUNKLINE_QUEUE_FULL,
    TRUNKLINE_NO_SUCH_NODE,
    TRUNKLINE_NO_ANSWER,
    TRUNKLINE_CALL_FAILED,
    TRUNKLINE_BUSY,
    TRUNKLINE_HELD,
    TRUNKLINE_LOST,
    TRUNKLINE_STORE_FAILED,
    TRUNKLINE_ROLLED_BACK,
    TRUNKLINE_MUST_RECONNECT
} trunkline_status;

/* Why this thread's last call that failed did so. Valid until another of its calls fails. */
const char* trunkline_last_error(void);

/* ---- Connecting ---- */

typedef struct trunkline_client trunkline_client;

typedef struct trunkline_options {
    const char* socket_path;
    const char* address; /* host:port, for mutual TLS with these PEM files. */
    const char* tls_ca;
    const char* tls_cert;
    const char* tls_key;
    const char* tls_crl;
    const char* const* fallbacks; /* It ends with NULL. */
    int64_t connect_timeout_ms;   /* 5 s */
    int64_t reconnect_timeout_ms; /* 30 s */
    size_t receive_queue_bytes;   /* 128 MiB */
    bool no_reconnect;
    bool no_shared_memory;
    /* A call that would have to connect gives TRUNKLINE_MUST_RECONNECT instead. */
    bool manual_reconnect;
    /* Asked after a signal, and five times a second during waits, whether to end the wait. */
    bool (*should_interrupt)(void* context);
    void* context;
} trunkline_options;

trunkline_status trunkline_connect(const trunkline_options* options, trunkline_client** client);
/* Frees the client, or nothing for NULL. It does not wait: call trunkline_flush() first. */
void trunkline_close(trunkline_client* client);

/* Ends the current wait, or else the next. Safe in a signal handler and from any thread. */
void trunkline_interrupt(trunkline_client* client);

bool trunkline_is_connected(const trunkline_client* client);
/* The gateway's node id, valid until the next call on the client. */
const char* trunkline_gateway(const trunkline_client* client);
unsigned trunkline_shards(const trunkline_client* client);

/* ---- Publishing ---- */

typedef enum trunkline_kind {
    TRUNKLINE_TOPIC,
    TRUNKLINE_QUEUE,
    TRUNKLINE_TEMPORARY_TOPIC,
    TRUNKLINE_TEMPORARY_QUEUE
} trunkline_kind;

typedef struct trunkline_destination {
    trunkline_kind kind;
    const char* name;
} trunkline_destination;

typedef enum trunkline_type {
    TRUNKLINE_BOOL, /* This and the integers are in `integer`. */
    TRUNKLINE_INT8,
    TRUNKLINE_INT16,
    TRUNKLINE_INT32,
    TRUNKLINE_INT64,
    TRUNKLINE_FLOAT, /* These two are in `real`. */
    TRUNKLINE_DOUBLE,
    TRUNKLINE_STRING
} trunkline_type;

typedef struct trunkline_property {
    const char* name;
    trunkline_type type;
    int64_t integer;
    double real;
    const char* string;
    size_t string_size; /* You need give it only if the string holds a zero byte. */
} trunkline_property;

typedef struct trunkline_publish_options {
    trunkline_kind kind;
    const char* key;
    const trunkline_property* properties;
    size_t property_count;
    int priority;      /* 4 */
    bool has_priority; /* Needed only for a priority of 0. */
    int64_t time_to_live_ms;
    trunkline_destination reply_to;
    bool text;
    bool more;
    bool trace;
    bool telemetry;
    bool transient;
    bool retain;
} trunkline_publish_options;

/* Blocks while the gateway pushes back. */
trunkline_status trunkline_publish(trunkline_client* client, const char* topic, const void* body,
                                   size_t size, const trunkline_publish_options* options);
/* TRUNKLINE_AGAIN if the gateway has taken none of the frame in time. If it has taken a part, the
 * rest is copied, and later calls send it. */
trunkline_status trunkline_try_publish(trunkline_client* client, const char* topic,
                                       const void* body, size_t size,
                                       const trunkline_publish_options* options,
                                       int64_t timeout_ms);

/* They return once all that was published has arrived, or for the second is at least on disk. */
trunkline_status trunkline_flush(trunkline_client* client, int64_t timeout_ms);
trunkline_status trunkline_flush_stored(trunkline_client* client, int64_t timeout_ms);

/* TRUNKLINE_AGAIN if there was no connection in time. */
trunkline_status trunkline_begin(trunkline_client* client, int64_t timeout_ms);
trunkline_status trunkline_commit(trunkline_client* client, int64_t timeout_ms);
trunkline_status trunkline_rollback(trunkline_client* client);

/* ---- Results ---- */

/* What a request has brought. A zero byte follows `data`. */
typedef struct trunkline_result {
    /* A call's answer, an agent's node id, or the gateways that did not confirm a subscription in
     * time, joined by commas. */
    const char* data;
    size_t size;
    uint32_t subscription;
    trunkline_destination destination; /* The subscription's. */
} trunkline_result;

void trunkline_result_free(trunkline_result* result);

/* ---- Subscribing ---- */

typedef struct trunkline_subscribe_options {
    /* A temporary destination is made by subscribing to it, with NULL for its name. */
    trunkline_kind kind;
    const char* selector;
    int64_t timeout_ms; /* 30 s */

    /* For a topic. */
    const char* durable_name;
    const char* pattern;
    bool drop_when_behind;
    bool adverts;
    bool retained;

    /* For a queue. */
    bool browse;
    bool exclusive;
    unsigned prefetch; /* 100 */
    int priority;
} trunkline_subscribe_options;

trunkline_status trunkline_subscribe(trunkline_client* client, const char* name,
                                     const trunkline_subscribe_options* options,
                                     trunkline_result** result);
trunkline_status trunkline_unsubscribe(trunkline_client* client, uint32_t subscription);
trunkline_status trunkline_remove_durable(trunkline_client* client, const char* name);

/* ---- Receiving ---- */

typedef struct trunkline_message {
    trunkline_destination destination;
    const void* body;
    size_t size;
    bool is_text;
    bool is_retained;
    int priority;
    int32_t key_hash;
    unsigned delivery_count; /* Above 1 if it may have been given before. */
    uint64_t expires_at_ms;  /* Since 1970, or 0. */
} trunkline_message;

typedef struct trunkline_gap {
    const char* cause; /* "too_slow", "reconnected" and so on. */
    bool has_frames;
    uint64_t frames;
    const char* origin;
    const char* reason;
} trunkline_gap;

typedef struct trunkline_incoming_call {
    const char* caller;
    const char* caller_tenant;
    const char* action;
    const char* payload; /* A zero byte follows it. */
    size_t size;
    bool is_one_way;
    int64_t timeout_ms;
} trunkline_incoming_call;

/* Later versions may add more. */
typedef enum trunkline_event_type {
    TRUNKLINE_MESSAGE,
    TRUNKLINE_GAP,
    TRUNKLINE_CALL,
    TRUNKLINE_BROWSE_END
} trunkline_event_type;

/* It and all that it points to stay valid until it is freed, which any thread may do, even after
 * the client is closed. Of the last three members, only the one for its type is set. */
typedef struct trunkline_event {
    trunkline_event_type type;
    uint32_t subscription;
    const trunkline_message* message;
    const trunkline_gap* gap;
    const trunkline_incoming_call* call;
} trunkline_event;

/* TRUNKLINE_AGAIN if the time ran out. */
trunkline_status trunkline_receive(trunkline_client* client, int64_t timeout_ms,
                                   trunkline_event** event);
void trunkline_event_free(trunkline_event* event);

/* For a message. `reply_to->name` is NULL if it asks for no reply. */
trunkline_status trunkline_properties(trunkline_event* message,
                                      const trunkline_property** properties, size_t* count);
trunkline_status trunkline_reply_to(trunkline_event* message, trunkline_destination* reply_to);

typedef enum trunkline_outcome {
    TRUNKLINE_DONE,
    TRUNKLINE_DONE_WITH_EARLIER,
    TRUNKLINE_RELEASED, /* A queue deals it again. */
    TRUNKLINE_REJECTED  /* It goes to the dead letters. */
} trunkline_outcome;

/* For a message of a durable subscription or a queue. It does not wait. */
trunkline_status trunkline_settle(trunkline_client* client, const trunkline_event* message,
                                  trunkline_outcome outcome);

/* ---- Calls ---- */

typedef struct trunkline_call_options {
    int64_t timeout_ms; /* 30 s */
    const char* tenant;
    bool one_way; /* Waits only until the callee has the message. */
} trunkline_call_options;

trunkline_status trunkline_call(trunkline_client* client, const char* node, const char* action,
                                const void* payload, size_t size,
                                const trunkline_call_options* options, trunkline_result** result);

/* Becomes the agent <region>_<name>. With a certificate, `name` may be NULL. */
trunkline_status trunkline_attach(trunkline_client* client, const char* name, int64_t timeout_ms,
                                  trunkline_result** result);
trunkline_status trunkline_answer(trunkline_client* client, const trunkline_event* call,
                                  const void* payload, size_t size);
trunkline_status trunkline_fail(trunkline_client* client, const trunkline_event* call,
                                const char* reason);

/* ---- Event loops ---- */

/* Whenever the descriptor is readable, call trunkline_process(). Then, with a timeout of 0, repeat
 * each call that had given TRUNKLINE_AGAIN, and trunkline_receive() until it gives that. */
trunkline_status trunkline_descriptor(trunkline_client* client, int* descriptor);
trunkline_status trunkline_process(trunkline_client* client);
/* After TRUNKLINE_MUST_RECONNECT. It blocks for one attempt, so a loop runs it on another thread.
 */
trunkline_status trunkline_reconnect(trunkline_client* client);

/* These begin what their namesakes do, and do not wait. Any number can be open at once. */
typedef uint64_t trunkline_request;

trunkline_status trunkline_start_flush(trunkline_client* client, int64_t timeout_ms,
                                       trunkline_request* request);
trunkline_status trunkline_start_flush_stored(trunkline_client* client, int64_t timeout_ms,
                                              trunkline_request* request);
trunkline_status trunkline_start_commit(trunkline_client* client, int64_t timeout_ms,
                                        trunkline_request* request);
trunkline_status trunkline_start_subscribe(trunkline_client* client, const char* name,
                                           const trunkline_subscribe_options* options,
                                           trunkline_request* request);
trunkline_status trunkline_start_remove_durable(trunkline_client* client, const char* name,
                                                trunkline_request* request);
trunkline_status trunkline_start_call(trunkline_client* client, const char* node,
                                      const char* action, const void* payload, size_t size,
                                      const trunkline_call_options* options,
                                      trunkline_request* request);
trunkline_status trunkline_start_attach(trunkline_client* client, const char* name,
                                        int64_t timeout_ms, trunkline_request* request);

/* Gives what the namesake would have. The request stays open only after TRUNKLINE_AGAIN,
 * TRUNKLINE_INTERRUPTED and TRUNKLINE_MUST_RECONNECT. */
trunkline_status trunkline_finish(trunkline_client* client, trunkline_request request,
                                  int64_t timeout_ms, trunkline_result** result);
/* Ends a request, if it is still open. What has been sent may yet take effect. */
trunkline_status trunkline_abandon(trunkline_client* client, trunkline_request request);

/* ---- Files ---- */

typedef struct trunkline_file_sender trunkline_file_sender;
typedef struct trunkline_file_receiver trunkline_file_receiver;

typedef struct trunkline_file_result {
    const char* name;
    uint64_t size;
    const char* hash;
    /* "stored", "present" or "failed". At a receiver, any other means that it can resume. */
    const char* state;
    const char* reason;
    const char* digest;
    uint64_t resumed_at;
    const char* peer;
} trunkline_file_result;

typedef struct trunkline_file_progress {
    size_t files;
    const char* name;
    uint64_t done_bytes;
    uint64_t total_bytes;
    const char* state;
    const char* waiting_for;
} trunkline_file_progress;

/* What a callback is given is valid until it returns. */
typedef struct trunkline_file_sender_options {
    const char* hash;         /* "sha256", or "md5" */
    int64_t start_timeout_ms; /* 2 s */
    int64_t timeout_ms;       /* 10 minutes */
    void (*on_progress)(void* context, const trunkline_file_progress* progress);
    void* context;
} trunkline_file_sender_options;

typedef struct trunkline_file_receiver_options {
    bool overwrite;
    uint64_t window_bytes; /* 16 MiB */
    uint64_t count;
    void (*on_progress)(void* context, const trunkline_file_progress* progress);
    void (*on_result)(void* context, const trunkline_file_result* result);
    void* context;
} trunkline_file_receiver_options;

trunkline_status trunkline_file_sender_open(const trunkline_options* gateway, const char* receiver,
                                            const trunkline_file_sender_options* options,
                                            trunkline_file_sender** sender);
/* A failure of this one file is in the result, which is valid until the sender's next file or its
 * end. `name` may be NULL for the file's base name. */
trunkline_status trunkline_file_send(trunkline_file_sender* sender, const char* path,
                                     const char* name, trunkline_file_result* result);
/* For good. Safe in a signal handler and from any thread, as is the receiver's. */
void trunkline_file_sender_stop(trunkline_file_sender* sender);
void trunkline_file_sender_close(trunkline_file_sender* sender);

trunkline_status trunkline_file_receiver_open(const trunkline_options* gateway, const char* folder,
                                              const trunkline_file_receiver_options* options,
                                              trunkline_file_receiver** receiver);
/* `name` may be NULL for "files", or for the certificate's. */
trunkline_status trunkline_file_receiver_attach(trunkline_file_receiver* receiver, const char* name,
                                                trunkline_result** result);
/* Receives until it is stopped, or until `count` files have ended. */
trunkline_status trunkline_file_receiver_run(trunkline_file_receiver* receiver);
void trunkline_file_receiver_stop(trunkline_file_receiver* receiver);
void trunkline_file_receiver_close(trunkline_file_receiver* receiver);

#ifdef __cplusplus
}
#endif

#endif
