//go:build cgo && unix

// The functions of tandem.h. They are in C because a forked child has none of the Go runtime's
// threads, and must be turned away before it enters Go, where it would hang.

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "_cgo_export.h"

static pthread_key_t error_key;
static bool forked;

static void note_fork(void) { forked = true; }

__attribute__((constructor)) static void set_up(void) {
    if (pthread_key_create(&error_key, free) || pthread_atfork(NULL, NULL, note_fork)) abort();
}

// The error is not a thread-local variable, because Go puts those in the loader's small static
// reserve, and dlopen would then fail. Running out of memory is fatal here, as it is in Go.
static tandem_error *last_error(void) {
    tandem_error *error = pthread_getspecific(error_key);
    if (error == NULL) {
        error = calloc(1, sizeof *error);
        if (error == NULL || pthread_setspecific(error_key, error)) abort();
    }
    return error;
}

static tandem_status fail(tandem_status status, const char *text) {
    tandem_error *error = last_error();
    *error = (tandem_error){0};
    snprintf(error->text, sizeof error->text, "%s", text);
    return status;
}

static tandem_status refuse_child(void) {
    return fail(TANDEM_FORKED, "this process was forked after Tandem's library was loaded, and "
                               "cannot use it: start the process with exec, or fork earlier");
}

// ENTER calls a function of exports.go, unless the process is a forked child.
#define ENTER(function, ...) (forked ? refuse_child() : function(__VA_ARGS__, last_error()))

const tandem_error *tandem_last_error(void) { return last_error(); }

void tandem_result_free(tandem_result *result) {
    if (result == NULL) return;
    if (result->borrowed != 0) tandem_close(result->borrowed, 0);
    free(result->storage);
    *result = (tandem_result){0};
}

tandem_status tandem_connect(const char *address, const char *options, double timeout,
                             tandem_handle *client) {
    return ENTER(tandemGoOpen, 0, "connect", "address", (char *)address, (char *)options, timeout,
                 client);
}

tandem_status tandem_subscribe(tandem_handle client, const char *filter, const char *options,
                               double timeout, tandem_handle *subscription) {
    return ENTER(tandemGoOpen, client, "subscribe", "filter", (char *)filter, (char *)options,
                 timeout, subscription);
}

tandem_status tandem_consume(tandem_handle client, const char *queue, const char *options,
                             double timeout, tandem_handle *consumer) {
    return ENTER(tandemGoOpen, client, "consume", "queue", (char *)queue, (char *)options, timeout,
                 consumer);
}

tandem_status tandem_publish(tandem_handle client, const tandem_message *messages, size_t count,
                             double timeout) {
    return ENTER(tandemGoPublish, client, (tandem_message *)messages, count, timeout);
}

tandem_status tandem_receive(tandem_handle source, size_t limit, double timeout,
                             tandem_result *result) {
    return ENTER(tandemGoReceive, source, limit, timeout, result);
}

tandem_status tandem_request(tandem_handle client, const tandem_message *request, double timeout,
                             tandem_result *result) {
    tandem_operation operation = {client, "request", NULL, request, 1};
    return tandem_call(&operation, timeout, result);
}

tandem_status tandem_reply(tandem_handle client, const tandem_message *request,
                           const tandem_message *reply, double timeout) {
    if (request == NULL || reply == NULL) {
        return fail(TANDEM_INVALID, "invalid: the request or the reply is NULL");
    }
    tandem_message both[] = {*request, *reply};
    tandem_operation operation = {client, "reply", NULL, both, 2};
    return tandem_call(&operation, timeout, NULL);
}

tandem_status tandem_answer(tandem_handle delivery, const char *verdict, double timeout) {
    return ENTER(tandemGoAnswer, delivery, (char *)verdict, timeout);
}

tandem_status tandem_close(tandem_handle handle, double timeout) {
    return ENTER(tandemGoClose, handle, timeout);
}

tandem_status tandem_call(const tandem_operation *operation, double timeout,
                          tandem_result *result) {
    return ENTER(tandemGoCall, (tandem_operation *)operation, timeout, result);
}

tandem_status tandem_start(const tandem_operation *operation, double timeout,
                           tandem_handle notifier, tandem_handle *call) {
    return ENTER(tandemGoStart, (tandem_operation *)operation, timeout, notifier, call);
}

tandem_status tandem_finish(tandem_handle call, double timeout, tandem_result *result) {
    return ENTER(tandemGoFinish, call, timeout, result);
}
