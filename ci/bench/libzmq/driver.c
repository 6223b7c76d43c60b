/* libzmq's side of the benchmark: the roles of netem/bench, and a proxy.
 *
 *   driver ROLE OUT IN SIZE NANOSECONDS RATE     an address that begins with @ is bound
 *   driver proxy XSUB XPUB
 *
 * A PUB socket drops at its high-water mark, so senders are XPUB with
 * ZMQ_XPUB_NODROP and block instead. */
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <zmq.h>

enum { PROBE_BYTES = 1, END_BYTES = 2, PROBE_MILLIS = 5, CLOCK_EVERY = 32, MAX_SAMPLES = 1 << 22 };

static void *context, *out, *in;
static size_t size;
static int64_t duration, rate, count, samples, *latencies;
static char *payload;

static void check(int result, const char *what) {
	if (result < 0) {
		fprintf(stderr, "%s: %s\n", what, zmq_strerror(zmq_errno()));
		exit(1);
	}
}

static int64_t now(void) {
	struct timespec t;
	clock_gettime(CLOCK_REALTIME, &t);
	return t.tv_sec * 1000000000LL + t.tv_nsec;
}

static void *open_socket(int type, const char *address) {
	void *socket = zmq_socket(context, type);
	int on = 1, redial_millis = PROBE_MILLIS;
	check(zmq_setsockopt(socket, ZMQ_RECONNECT_IVL, &redial_millis, sizeof redial_millis), "redial");
	if (type == ZMQ_XPUB) check(zmq_setsockopt(socket, ZMQ_XPUB_NODROP, &on, sizeof on), "nodrop");
	if (type == ZMQ_SUB) check(zmq_setsockopt(socket, ZMQ_SUBSCRIBE, "", 0), "subscribe");
	check(address[0] == '@' ? zmq_bind(socket, address + 1) : zmq_connect(socket, address), address);
	return socket;
}

static void send_bytes(size_t bytes) { check(zmq_send(out, payload, bytes, 0), "send"); }

static void say(const char *word) {
	puts(word);
	fflush(stdout);
}

static void stamp(void) {
	int64_t t = now();
	memcpy(payload, &t, sizeof t);
}

static void measure(zmq_msg_t *message) {
	int64_t t;
	memcpy(&t, zmq_msg_data(message), sizeof t);
	if (samples < MAX_SAMPLES) latencies[samples++] = now() - t;
}

static int ascending(const void *a, const void *b) {
	int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
	return (x > y) - (x < y);
}

static void finish(int64_t at) {
	qsort(latencies, samples, sizeof *latencies, ascending);
	printf("done %ld %ld %ld %ld\n", count, at, latencies[samples / 2], latencies[samples * 99 / 100]);
	fflush(stdout);
}

static void *exit_with_input(void *unused) {
	char line[64];
	while (read(0, line, sizeof line) > 0) {}
	_exit(0);
	return unused;
}

static void watch_input(void) {
	pthread_t thread;
	pthread_create(&thread, NULL, exit_with_input, NULL);
}

static void probe(void) {
	struct pollfd input = {.fd = 0, .events = POLLIN};
	int ready = 0;
	do {
		send_bytes(PROBE_BYTES);
		while (in && zmq_recv(in, payload, size, ZMQ_DONTWAIT) >= 0)
			if (!ready++) say("ready");
	} while (poll(&input, 1, PROBE_MILLIS) == 0);
	watch_input();
}

static void source(void) {
	probe();
	int64_t began = now();
	for (; count % CLOCK_EVERY != 0 || now() - began < duration; count++) {
		if (rate > 0) {
			int64_t due = began + count * 1000000000LL / rate;
			struct timespec t = {due / 1000000000LL, due % 1000000000LL};
			if (due > now()) clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &t, NULL);
			stamp();
		}
		send_bytes(size);
	}
	finish(began);
	for (int i = 0; i < 60000 / PROBE_MILLIS; i++) {
		send_bytes(END_BYTES);
		usleep(PROBE_MILLIS * 1000);
	}
}

static size_t receive(zmq_msg_t *message) {
	check(zmq_msg_recv(message, in, 0), "receive");
	return zmq_msg_size(message);
}

static void sink(zmq_msg_t *message) {
	watch_input();
	int ready = 0;
	for (size_t got; (got = receive(message)) != END_BYTES;) {
		if (got == size) {
			count++;
			if (rate > 0) measure(message);
		} else if (!ready++) {
			say("ready");
		}
	}
	finish(now());
	for (;;) receive(message);
}

static void ping(zmq_msg_t *message) {
	probe();
	for (int64_t end = now() + duration; now() < end; count++) {
		stamp();
		send_bytes(size);
		while (receive(message) != size) {}
		measure(message);
	}
	finish(now());
}

static void pong(zmq_msg_t *message) {
	watch_input();
	for (;;) {
		receive(message);
		check(zmq_msg_send(message, out, 0), "send");
	}
}

int main(int argc, char **argv) {
	context = zmq_ctx_new();
	if (argc == 4 && !strcmp(argv[1], "proxy")) {
		void *front = open_socket(ZMQ_XSUB, argv[2]), *back = open_socket(ZMQ_XPUB, argv[3]);
		fputs("ready\n", stderr);
		check(zmq_proxy(front, back, NULL), "proxy");
	}
	if (argc != 7) return 2;
	if (*argv[2]) out = open_socket(ZMQ_XPUB, argv[2]);
	if (*argv[3]) in = open_socket(ZMQ_SUB, argv[3]);
	size = atol(argv[4]), duration = atol(argv[5]), rate = atol(argv[6]);
	payload = calloc(size, 1);
	latencies = calloc(MAX_SAMPLES, sizeof *latencies);
	zmq_msg_t message;
	zmq_msg_init(&message);
	if (!strcmp(argv[1], "source")) source();
	if (!strcmp(argv[1], "sink")) sink(&message);
	if (!strcmp(argv[1], "ping")) ping(&message);
	if (!strcmp(argv[1], "pong")) pong(&message);
	pause();
}
