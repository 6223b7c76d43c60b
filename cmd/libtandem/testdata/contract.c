// Holds the library to what tandem.h says. The argument is the address of a broker with queues.

#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tandem.h"

#define PATIENCE 60
#define TEXT(literal) {literal, sizeof literal - 1}

#define REQUIRE(condition) \
    if (!(condition)) { \
        fprintf(stderr, "line %d: %s: %s\n", __LINE__, #condition, tandem_last_error()->text); \
        exit(1); \
    }
#define OK(call) REQUIRE((call) == TANDEM_OK)
#define FAILS(call, status, cause) REQUIRE((call) == status && strstr(tandem_last_error()->text, cause))

static tandem_handle client;
static tandem_result result;
static const tandem_message hello = {.topic = TEXT("a/b"), .payload = TEXT("hello")};

static bool equals(tandem_bytes bytes, const char *text) {
    return bytes.size == strlen(text) && memcmp(bytes.data, text, bytes.size) == 0;
}

static tandem_status call(tandem_handle target, const char *name, const char *arguments) {
    return tandem_call(&(tandem_operation){target, name, arguments, NULL, 0}, PATIENCE, &result);
}

static void bad_handles_are_errors(void) {
    tandem_handle freed, sub, made;
    OK(tandem_subscribe(client, "a/#", NULL, PATIENCE, &freed));
    OK(tandem_subscribe(client, "a/#", NULL, PATIENCE, &sub));
    OK(tandem_close(freed, PATIENCE));
    tandem_handle bad[] = {0, 1, UINT64_MAX, freed, sub};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        FAILS(tandem_publish(bad[i], &hello, 1, 0), TANDEM_BAD_HANDLE, "bad handle");
        FAILS(tandem_publish(bad[i], &hello, 1, 1), TANDEM_BAD_HANDLE, "bad handle");
        FAILS(tandem_subscribe(bad[i], "a", NULL, 1, &made), TANDEM_BAD_HANDLE, "bad handle");
        FAILS(tandem_consume(bad[i], "q", NULL, 1, &made), TANDEM_BAD_HANDLE, "bad handle");
        FAILS(tandem_request(bad[i], &hello, 1, &result), TANDEM_BAD_HANDLE, "bad handle");
        FAILS(tandem_reply(bad[i], &hello, &hello, 1), TANDEM_BAD_HANDLE, "bad handle");
        FAILS(tandem_answer(bad[i], "ack", 1), TANDEM_BAD_HANDLE, "bad handle");
        FAILS(tandem_finish(bad[i], 1, &result), TANDEM_BAD_HANDLE, "bad handle");
        FAILS(call(bad[i], "flush", NULL), TANDEM_BAD_HANDLE, "bad handle");
        REQUIRE(made == 0);
        if (bad[i] == sub) OK(tandem_close(sub, PATIENCE));
        FAILS(tandem_receive(bad[i], 1, 1, &result), TANDEM_BAD_HANDLE, "bad handle");
        FAILS(tandem_close(bad[i], 1), TANDEM_BAD_HANDLE, "bad handle");
    }
}

static void bad_input_is_named(void) {
    tandem_handle made;
    FAILS(tandem_connect(NULL, NULL, 1, &made), TANDEM_INVALID, "address is NULL");
    FAILS(tandem_connect("127.0.0.1:1", NULL, 1, NULL), TANDEM_INVALID, "NULL");
    FAILS(tandem_subscribe(client, "a", "{\"grop\": \"g\"}", 1, &made), TANDEM_INVALID, "grop");
    FAILS(tandem_subscribe(client, "a", "{\"stall\": \"1s\"}", 1, &made), TANDEM_INVALID, "stall");
    FAILS(tandem_subscribe(client, "a", "[]", 1, &made), TANDEM_INVALID, "JSON object");
    FAILS(tandem_subscribe(client, "a", "{} {}", 1, &made), TANDEM_INVALID, "go on after");
    FAILS(tandem_subscribe(client, "a\xff", NULL, 1, &made), TANDEM_INVALID, "UTF-8");
    FAILS(tandem_publish(client, NULL, 1, 0), TANDEM_INVALID, "NULL");
    FAILS(tandem_publish(client, &hello, SIZE_MAX, 1), TANDEM_LIMIT, "messages");
    FAILS(tandem_publish(client, &hello, 1, NAN), TANDEM_INVALID, "not a number");
    FAILS(tandem_receive(client, 1, 0, NULL), TANDEM_INVALID, "NULL");
    FAILS(tandem_receive(client, 1, 0, &result), TANDEM_INVALID, "events");
    FAILS(tandem_reply(client, &hello, &hello, 1), TANDEM_INVALID, "not a request");
    FAILS(tandem_call(NULL, 1, NULL), TANDEM_INVALID, "NULL");
    FAILS(call(client, "flash", NULL), TANDEM_INVALID, "flash");
    FAILS(call(client, "request", NULL), TANDEM_INVALID, "messages");

    tandem_message batch[] = {hello, hello, {.topic = TEXT("a/b"), .payload = {NULL, 1}}};
    FAILS(tandem_publish(client, batch, 3, PATIENCE), TANDEM_INVALID, "payload is NULL");
    REQUIRE(tandem_last_error()->published == 0);
    batch[2].payload = (tandem_bytes){"", SIZE_MAX};
    FAILS(tandem_publish(client, batch, 3, PATIENCE), TANDEM_LIMIT, "payload");
    batch[2].payload = (tandem_bytes){calloc(1, 17 << 20), 17 << 20};
    FAILS(tandem_publish(client, batch, 3, PATIENCE), TANDEM_LIMIT, "payload");
    REQUIRE(tandem_last_error()->published == 2);
    free((void *)batch[2].payload.data);
    OK(call(client, "flush", NULL));
}

// The sender's buffer is its own again at once, and a result outlasts the subscription.
static void buffers_have_one_owner(const char *options) {
    enum { SIZE = 100000, COUNT = 4 };
    static char buffer[SIZE];
    tandem_handle sub;
    tandem_result kept[COUNT] = {0};
    OK(tandem_subscribe(client, "large", options, PATIENCE, &sub));
    for (int i = 0; i < COUNT; i++) {
        memset(buffer, 'a' + i, SIZE);
        OK(tandem_publish(client, &(tandem_message){.topic = TEXT("large"), .payload = {buffer, SIZE}}, 1, PATIENCE));
    }
    for (int i = 0; i < COUNT; i++) {
        OK(tandem_receive(sub, 1, PATIENCE, &kept[i]));
        if (options != NULL && i < COUNT - 1) {
            FAILS(tandem_receive(sub, 1, 0.01, &result), TANDEM_TIMEOUT, ""); // The payload is still borrowed.
            tandem_result_free(&kept[i]);
        }
    }
    OK(tandem_close(sub, PATIENCE));
    for (int i = options != NULL ? COUNT - 1 : 0; i < COUNT; i++) {
        memset(buffer, 'a' + i, SIZE);
        REQUIRE(kept[i].messages->payload.size == SIZE && memcmp(kept[i].messages->payload.data, buffer, SIZE) == 0);
        tandem_result_free(&kept[i]);
        tandem_result_free(&kept[i]);
    }
}

static void a_loss_is_an_event(void) {
    tandem_handle sub;
    tandem_message stale = {.topic = TEXT("stale"), .expiry = 1e-9};
    OK(tandem_subscribe(client, "stale", "{\"events\": true}", PATIENCE, &sub));
    OK(tandem_publish(client, &stale, 1, PATIENCE));
    OK(tandem_receive(sub, 1, PATIENCE, &result));
    REQUIRE(result.count == 0 && result.event.kind == TANDEM_GAP && result.event.count == 1 && equals(result.event.topic, "stale"));
    OK(tandem_close(sub, PATIENCE));
}

static void a_queue_keeps_a_message_until_its_ack(void) {
    tandem_handle consumer;
    tandem_attribute unit = {TEXT("unit"), TEXT("kg")};
    tandem_message job = {.topic = TEXT("jobs/1"), .attributes = &unit, .attribute_count = 1};
    OK(call(client, "create_queue", "{\"name\": \"q\", \"bindings\": [{\"filter\": \"jobs/#\"}]}"));
    OK(tandem_call(&(tandem_operation){client, "publish_confirmed", NULL, &job, 1}, PATIENCE, NULL));
    OK(tandem_consume(client, "q", NULL, PATIENCE, &consumer));
    for (uint64_t attempt = 1; attempt <= 2; attempt++) {
        OK(tandem_receive(consumer, 8, PATIENCE, &result));
        const tandem_message *got = result.messages;
        REQUIRE(result.count == 1 && got->attempt == attempt && got->attribute_count == 1 && equals(got->attributes->value, "kg"));
        FAILS(tandem_answer(got->delivery, "maybe", 1), TANDEM_INVALID, "maybe");
        OK(tandem_answer(got->delivery, attempt == 1 ? "requeue" : "ack", PATIENCE));
        FAILS(tandem_answer(got->delivery, "ack", 1), TANDEM_BAD_HANDLE, "freed");
    }
    OK(tandem_close(consumer, PATIENCE));
    FAILS(call(client, "take", "{\"queue\": \"q\"}"), TANDEM_EMPTY, "");
}

static void a_started_call_wakes_a_loop(void) {
    tandem_handle sub, waiting, cancelled, told;
    OK(call(0, "notifier", NULL));
    tandem_handle notifier = result.handle;
    struct pollfd pipe = {.fd = atoi(result.json), .events = POLLIN};
    OK(tandem_subscribe(client, "a/#", NULL, PATIENCE, &sub));
    tandem_operation wait = {.target = sub, .name = "wait"};
    OK(tandem_start(&wait, TANDEM_FOREVER, 0, &cancelled));
    OK(tandem_close(cancelled, 0));
    OK(tandem_start(&wait, TANDEM_FOREVER, notifier, &waiting));
    FAILS(tandem_finish(waiting, 0.01, &result), TANDEM_PENDING, "");
    OK(tandem_publish(client, &hello, 1, PATIENCE));
    while (poll(&pipe, 1, PATIENCE * 1000) < 0) continue; // A signal has interrupted it.
    REQUIRE(read(pipe.fd, &told, sizeof told) == sizeof told && told == waiting);
    OK(tandem_finish(waiting, 0, &result));
    OK(tandem_receive(sub, 1, 0, &result));
    REQUIRE(equals(result.messages->payload, "hello"));
    OK(tandem_close(notifier, 0));
    OK(tandem_close(sub, PATIENCE));
}

static void a_forked_child_is_refused(void) {
    pid_t child = fork();
    if (child == 0) _exit(tandem_publish(client, &hello, 1, TANDEM_FOREVER));
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == TANDEM_FORKED);
}

int main(int argc, char **argv) {
    tandem_handle sub;
    OK(tandem_connect(argv[argc - 1], "{\"name\": \"contract\"}", PATIENCE, &client));
    bad_handles_are_errors();
    bad_input_is_named();
    buffers_have_one_owner(NULL);
    buffers_have_one_owner("{\"borrow\": true}");
    a_loss_is_an_event();
    a_queue_keeps_a_message_until_its_ack();
    a_started_call_wakes_a_loop();
    a_forked_child_is_refused();

    OK(tandem_subscribe(client, "a/#", NULL, PATIENCE, &sub));
    OK(tandem_close(client, PATIENCE));
    FAILS(tandem_receive(sub, 1, TANDEM_FOREVER, &result), TANDEM_CLOSED, "closed");
    OK(tandem_close(sub, PATIENCE));
    tandem_result_free(&result);
    puts("the contract holds");
}
