/* libzmq's side of the benchmark: the roles of netem/bench, and a proxy.
 *
 *   driver ROLE OUT IN SIZE NANOSECONDS RATE TOPICS PUBLISHERS SPLIT MIXED
 *   driver proxy XSUB XPUB
 *
 * An address that begins with @ is bound, and one with curve+ before its scheme uses CURVE.
 * A PUB socket drops at its high-water mark, so
 * senders are XPUB with ZMQ_XPUB_NODROP and block instead. If there are many topics, a
 * message is one frame that begins with its topic's number, which is libzmq's fastest way. */
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <zmq.h>

enum { PROBE_BYTES = 1, END_BYTES = 2, MIN_SIZE = 8, PROBE_MILLIS = 5, CLOCK_EVERY = 32, MAX_SAMPLES = 1 << 22 };
enum { MAX_PUBLISHERS = 256, MIXED_DOUBLINGS = 7, NEW_TOPICS = -1, MAX_SOCKETS = 8192 };

struct publisher {
	void *socket;
	char *frame;
	int64_t number, sent;
};

static void *context;
static size_t size, topic_bytes;
static int64_t duration, rate, topics, publishers, listeners, mixed, began, count, samples, *latencies;
static struct publisher senders[MAX_PUBLISHERS];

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

/* Every socket has the same key, which is also curveKey in rigs.go. */
static void use_curve(void *socket, int binds) {
	char secret[41] = {0}, public[41];
	memset(secret, '1', 40);
	check(zmq_curve_public(public, secret), "key");
	check(zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, secret, sizeof secret), "secret key");
	check(zmq_setsockopt(socket, ZMQ_CURVE_PUBLICKEY, public, sizeof public), "public key");
	check(binds ? zmq_setsockopt(socket, ZMQ_CURVE_SERVER, &binds, sizeof binds) : zmq_setsockopt(socket, ZMQ_CURVE_SERVERKEY, public, sizeof public), "role");
}

static void *open_socket(int type, const char *address) {
	void *socket = zmq_socket(context, type);
	int on = 1, redial_millis = PROBE_MILLIS, backlog = MAX_SOCKETS;
	check(socket ? 0 : -1, "socket");
	check(zmq_setsockopt(socket, ZMQ_RECONNECT_IVL, &redial_millis, sizeof redial_millis), "redial");
	check(zmq_setsockopt(socket, ZMQ_BACKLOG, &backlog, sizeof backlog), "backlog");
	if (type == ZMQ_XPUB) check(zmq_setsockopt(socket, ZMQ_XPUB_NODROP, &on, sizeof on), "nodrop");
	int binds = address[0] == '@';
	address += binds;
	if (!strncmp(address, "curve+", 6)) use_curve(socket, binds), address += 6;
	check(binds ? zmq_bind(socket, address) : zmq_connect(socket, address), address);
	return socket;
}

static void *subscribe(const char *address, int64_t topic) {
	void *socket = open_socket(ZMQ_SUB, address);
	check(zmq_setsockopt(socket, ZMQ_SUBSCRIBE, &topic, listeners > 1 ? topic_bytes : 0), "subscribe");
	return socket;
}

static void send_bytes(struct publisher *p, int64_t topic, size_t bytes) {
	memcpy(p->frame, &topic, topic_bytes);
	check(zmq_send(p->socket, p->frame, topic_bytes + bytes, 0), "send");
}

/* Sends a control message from each publisher to each of the sink's sockets. */
static void signal_all(size_t bytes) {
	for (struct publisher *p = senders; p < senders + publishers; p++) {
		p->frame[topic_bytes] = p->number;
		for (int64_t topic = 0; topic < listeners; topic++) send_bytes(p, topic, bytes);
	}
}

static int signal_millis(void) { return PROBE_MILLIS + listeners * publishers / 10; }

static void say(const char *word) {
	puts(word);
	fflush(stdout);
}

static void stamp(struct publisher *p) {
	int64_t t = now();
	memcpy(p->frame + topic_bytes, &t, sizeof t);
}

static void measure(zmq_msg_t *message) {
	int64_t t;
	memcpy(&t, (char *)zmq_msg_data(message) + topic_bytes, sizeof t);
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

static void probe(void *answers) {
	struct pollfd input = {.fd = 0, .events = POLLIN};
	int ready = 0;
	char answer;
	do {
		signal_all(PROBE_BYTES);
		while (answers && zmq_recv(answers, &answer, 1, ZMQ_DONTWAIT) >= 0)
			if (!ready++) say("ready");
	} while (poll(&input, 1, signal_millis()) == 0);
	watch_input();
}

static void *publish(void *argument) {
	struct publisher *p = argument;
	uint64_t random = p->number + 1;
	int64_t sent = 0;
	for (; sent % CLOCK_EVERY != 0 || now() - began < duration; sent++) {
		int64_t number = sent * publishers + p->number;
		random = random * 6364136223846793005ULL + 1442695040888963407ULL;
		if (rate > 0) {
			int64_t due = began + number * 1000000000LL / rate;
			struct timespec t = {due / 1000000000LL, due % 1000000000LL};
			if (due > now()) clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &t, NULL);
			stamp(p);
		}
		int64_t topic = topics == NEW_TOPICS ? 1 + number : topics > 1 ? (int64_t)(random >> 40) % topics : 0;
		send_bytes(p, topic, mixed ? size << __builtin_ctzll(random >> 32 | 1 << MIXED_DOUBLINGS) : size);
	}
	p->sent = sent;
	return NULL;
}

static void source(void) {
	pthread_t threads[MAX_PUBLISHERS];
	probe(NULL);
	began = now();
	for (int i = 0; i < publishers; i++) pthread_create(&threads[i], NULL, publish, &senders[i]);
	for (int i = 0; i < publishers; i++) {
		pthread_join(threads[i], NULL);
		count += senders[i].sent;
	}
	finish(began);
	for (int i = 0; i < 60000 / signal_millis(); i++) {
		signal_all(END_BYTES);
		usleep(signal_millis() * 1000);
	}
}

static size_t receive(void *socket, zmq_msg_t *message) {
	check(zmq_msg_recv(message, socket, 0), "receive");
	return zmq_msg_size(message);
}

/* Counts a message. A sink is ready once each of its sockets has had a probe from each
 * publisher, and done once each has had their ends. */
static void take(int listener, zmq_msg_t *message) {
	static char seen[END_BYTES + 1][MAX_SOCKETS][MAX_PUBLISHERS];
	static int64_t heard[END_BYTES + 1];
	size_t got = zmq_msg_size(message) - topic_bytes;
	if (got >= MIN_SIZE) {
		count++;
		if (rate > 0) measure(message);
		return;
	}
	char *from = &seen[got][listener][((unsigned char *)zmq_msg_data(message))[topic_bytes]];
	if (*from) return;
	*from = 1;
	if (++heard[got] < listeners * publishers) return;
	if (got == PROBE_BYTES) say("ready");
	else finish(now());
}

static void sink(const char *address, zmq_msg_t *message) {
	static zmq_pollitem_t items[MAX_SOCKETS];
	watch_input();
	for (int i = 0; i < listeners; i++) items[i] = (zmq_pollitem_t){.socket = subscribe(address, i), .events = ZMQ_POLLIN};
	while (listeners == 1) {
		receive(items[0].socket, message);
		take(0, message);
	}
	for (;;) {
		check(zmq_poll(items, listeners, -1), "poll");
		for (int i = 0; i < listeners; i++)
			while (items[i].revents && zmq_msg_recv(message, items[i].socket, ZMQ_DONTWAIT) >= 0) take(i, message);
	}
}

static void ping(void *in, zmq_msg_t *message) {
	probe(in);
	for (int64_t end = now() + duration; now() < end; count++) {
		stamp(senders);
		send_bytes(senders, 0, size);
		while (receive(in, message) != size) {}
		measure(message);
	}
	finish(now());
}

static void pong(void *in, zmq_msg_t *message) {
	watch_input();
	for (;;) {
		receive(in, message);
		check(zmq_msg_send(message, senders[0].socket, 0), "send");
	}
}

int main(int argc, char **argv) {
	context = zmq_ctx_new();
	check(zmq_ctx_set(context, ZMQ_MAX_SOCKETS, MAX_SOCKETS), "sockets");
	if (argc == 4 && !strcmp(argv[1], "proxy")) {
		void *front = open_socket(ZMQ_XSUB, argv[2]), *back = open_socket(ZMQ_XPUB, argv[3]);
		fputs("ready\n", stderr);
		check(zmq_proxy(front, back, NULL), "proxy");
	}
	if (argc != 11) return 2;
	size = atol(argv[4]), duration = atol(argv[5]), rate = atol(argv[6]), topics = atol(argv[7]), publishers = atol(argv[8]);
	listeners = strcmp(argv[9], "true") ? 1 : topics, mixed = !strcmp(argv[10], "true");
	if (publishers > MAX_PUBLISHERS || listeners < 1 || listeners >= MAX_SOCKETS) return 2;
	topic_bytes = topics == 0 || topics == 1 ? 0 : sizeof(int64_t);
	for (int i = 0; *argv[2] && i < publishers; i++)
		senders[i] = (struct publisher){open_socket(ZMQ_XPUB, argv[2]), calloc(topic_bytes + (size << MIXED_DOUBLINGS), 1), i, 0};
	latencies = calloc(MAX_SAMPLES, sizeof *latencies);
	zmq_msg_t message;
	zmq_msg_init(&message);
	if (!strcmp(argv[1], "source")) source();
	if (!strcmp(argv[1], "sink")) sink(argv[3], &message);
	if (!strcmp(argv[1], "ping")) ping(subscribe(argv[3], 0), &message);
	if (!strcmp(argv[1], "pong")) pong(subscribe(argv[3], 0), &message);
	pause();
}
