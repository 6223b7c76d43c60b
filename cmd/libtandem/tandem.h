/*
 * Tandem's client, for C, C++ and any language that can call C. docs/guides/c.md is the manual.
 *
 * Threads.  Every function may be called from any thread, but not from a signal handler.
 *           A tandem_result is for one thread at a time.
 * Buffers.  The library only reads what it is given, and keeps no pointer to it once the
 *           function has returned. The one exception is the messages of tandem_start.
 *           What the library gives back lies in a tandem_result, which the caller owns.
 * Handles.  The caller owns each handle that it is given, and frees it with tandem_close.
 *           No number is used twice. A freed or made-up handle, or one of the wrong kind,
 *           gives TANDEM_BAD_HANDLE.
 * Time.     Timeouts and durations are in seconds. A timeout of 0 never waits.
 * Options.  They are a JSON object, or NULL for the defaults.
 * Fork.     The library cannot run in a child that was forked after it was loaded. There,
 *           every function gives TANDEM_FORKED.
 */
#ifndef TANDEM_H
#define TANDEM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A timeout that never ends. Any negative number means the same. */
#define TANDEM_FOREVER (-1.0)

typedef uint64_t tandem_handle;

typedef enum {
    TANDEM_OK = 0,
    TANDEM_FAILED = 1,       /* No other status fits. */
    TANDEM_BAD_HANDLE = 2,
    TANDEM_FORKED = 3,
    TANDEM_PENDING = 4,      /* The call that tandem_finish waited for is still running. */
    TANDEM_TIMEOUT = 5,
    TANDEM_INVALID = 6,      /* A topic, filter, address, option or pointer is malformed. */
    TANDEM_LIMIT = 7,        /* The call goes beyond a named limit, such as the payload size. */
    TANDEM_DENIED = 8,
    TANDEM_VERSION = 9,      /* The broker is too old or too new for the call. */
    TANDEM_CLOSED = 10,
    TANDEM_NO_RESPONDER = 11,
    TANDEM_WOULD_BLOCK = 12, /* A publish with a timeout of 0 would have had to wait. */
    TANDEM_UNCONFIRMED = 13, /* A flush or a close ended with messages still unconfirmed. */
    TANDEM_IN_DOUBT = 14,    /* The call may or may not have taken effect. */
    TANDEM_NOT_FOUND = 15,
    TANDEM_EXISTS = 16,
    TANDEM_IN_USE = 17,
    TANDEM_UNROUTABLE = 18,
    TANDEM_NO_CONSUMER = 19,
    TANDEM_QUEUE_FULL = 20,
    TANDEM_DISK_FULL = 21,
    TANDEM_SCHEMA = 22,
    TANDEM_STALE_ACK = 23,
    TANDEM_UNAVAILABLE = 24,
    TANDEM_EMPTY = 25
} tandem_status;

typedef struct {
    bool timed_out;       /* The timeout was the cause, whichever status came of it. */
    uint64_t unconfirmed; /* With TANDEM_UNCONFIRMED, how many messages may not have arrived. */
    uint64_t published;   /* How many of a publish's messages were taken before it failed. */
    char text[2048];      /* The cause, ending in a NUL. */
} tandem_error;

/* Describes this thread's last failure. The library owns it, and the next failure replaces it. */
const tandem_error *tandem_last_error(void);

/* Bytes or text, with no NUL at the end. The data may be NULL if the size is 0. */
typedef struct {
    const char *data;
    size_t size;
} tandem_bytes;

typedef struct {
    tandem_bytes name, value;
} tandem_attribute;

/* A message. Zero is the default of every field, and the meanings are those of the Go client. */
typedef struct {
    tandem_bytes topic, payload;
    tandem_bytes content_type, content_encoding, reply_to, correlation_id, ordering_key;
    const tandem_attribute *attributes;
    size_t attribute_count;
    const tandem_bytes *extra; /* The frames after the payload, for stock ZeroMQ sockets. */
    size_t extra_count;
    double expiry, delay;
    uint8_t priority;
    uint8_t framing; /* For stock sockets: 0 is multipart, 1 is spaced and 2 is joined. */
    bool retain, transient;

    /* The library sets the rest on a message that it hands over, and ignores them otherwise. */
    bool retained, redelivered;
    uint64_t publisher, sequence;
    uint64_t time_ns; /* Since 1970, by the publisher's clock. */
    double remaining;
    tandem_bytes sender;
    tandem_handle delivery; /* Set if a queue awaits an answer: see tandem_answer. */
    uint64_t attempt;
    tandem_bytes dead_letter_reason, dead_letter_queue;
    uint64_t dead_letter_attempts;
} tandem_message;

typedef enum {
    TANDEM_NO_EVENT = 0,
    TANDEM_GAP = 1,         /* So many messages of the peer on the topic were lost. */
    TANDEM_INTERRUPTED = 2, /* Messages of the peer may be missed until TANDEM_RESUMED. */
    TANDEM_RESUMED = 3,
    TANDEM_PEER_JOINED = 4,
    TANDEM_PEER_LEFT = 5,
    TANDEM_LOG = 6          /* A warning of the client's own, which has only a cause. */
} tandem_event_kind;

typedef struct {
    tandem_event_kind kind;
    uint64_t peer; /* 0 is the broker. */
    uint64_t count;
    tandem_bytes topic, address, cause;
} tandem_event;

/*
 * What a function gives back. Set it to zero before its first use. Everything that it points to
 * stays valid until it is passed to another function, which reuses its memory, or to
 * tandem_result_free. Neither of those closes the handles in it.
 */
typedef struct {
    const tandem_message *messages;
    size_t count;
    tandem_event event;
    const char *json;     /* An operation's value, ending in a NUL, or NULL. */
    tandem_handle handle; /* What an operation has made, or 0. */

    /* The rest is the library's. */
    void *storage;
    size_t capacity;
    tandem_handle borrowed;
} tandem_result;

/* Frees a result's memory and sets it to zero, so that freeing it again does no harm. */
void tandem_result_free(tandem_result *result);

/* Waits until the broker is serving. From then on, the client reconnects by itself. */
tandem_status tandem_connect(const char *address, const char *options, double timeout,
                             tandem_handle *client);

/* Publishes the messages in order. It waits only for a new topic, or for back-pressure. */
tandem_status tandem_publish(tandem_handle client, const tandem_message *messages, size_t count,
                             double timeout);

/* Every matching message published after this returns is delivered, or reported as lost. */
tandem_status tandem_subscribe(tandem_handle client, const char *filter, const char *options,
                               double timeout, tandem_handle *subscription);

/* Attaches a consumer to a queue. */
tandem_status tandem_consume(tandem_handle client, const char *queue, const char *options,
                             double timeout, tandem_handle *consumer);

/*
 * Gives from 1 to limit messages of a subscription or a consumer. A subscription or a client
 * with the option "events" may give an event and no message. Without that option, losses are
 * logged to the standard error stream.
 */
tandem_status tandem_receive(tandem_handle source, size_t limit, double timeout,
                             tandem_result *result);

/* Publishes a request, which expires with the timeout, and gives the first reply. */
tandem_status tandem_request(tandem_handle client, const tandem_message *request, double timeout,
                             tandem_result *result);

/* Publishes the reply to a request. The reply's topic and correlation ID are ignored. */
tandem_status tandem_reply(tandem_handle client, const tandem_message *request,
                           const tandem_message *reply, double timeout);

/* Answers a delivery with "ack", "nack", "requeue" or "reject". Success frees its handle. */
tandem_status tandem_answer(tandem_handle delivery, const char *verdict, double timeout);

/*
 * Ends what a handle stands for, and frees the handle even if that fails. Calls that wait on it
 * give TANDEM_CLOSED. For a client, TANDEM_OK means that the next hop has all that it published.
 * Its subscriptions, consumers and deliveries end with it, but their handles must still be freed.
 */
tandem_status tandem_close(tandem_handle handle, double timeout);

/* One of the operations in docs/guides/c.md, such as "flush", "publish_confirmed" or "create_queue". */
typedef struct {
    tandem_handle target;
    const char *name;
    const char *arguments; /* A JSON object, or NULL. */
    const tandem_message *messages;
    size_t count;
} tandem_operation;

/* Carries out an operation. The result may be NULL, and a handle for it is then closed. */
tandem_status tandem_call(const tandem_operation *operation, double timeout, tandem_result *result);

/*
 * Starts an operation and returns at once. The bytes that its messages point to must stay as they
 * are until tandem_finish has given its outcome, or tandem_close has cancelled the call. Unless
 * the notifier is 0, the call's handle is written to the notifier's pipe when the call ends.
 */
tandem_status tandem_start(const tandem_operation *operation, double timeout,
                           tandem_handle notifier, tandem_handle *call);

/* Waits for a call. Any status but TANDEM_PENDING is its outcome, and frees its handle. */
tandem_status tandem_finish(tandem_handle call, double timeout, tandem_result *result);

#ifdef __cplusplus
}
#endif

#endif
