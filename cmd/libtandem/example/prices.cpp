// Subscribes, publishes, and answers a request, through Tandem's C library.
//
//   c++ -std=c++17 -pthread -I cmd/libtandem cmd/libtandem/example/prices.cpp -L . -ltandem
//   LD_LIBRARY_PATH=. ./a.out 127.0.0.1:5555

#include <future>
#include <iostream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "tandem.h"

namespace {

constexpr double timeout = 10;

void check(tandem_status status) {
    if (status != TANDEM_OK) throw std::runtime_error(tandem_last_error()->text);
}

std::string_view view(tandem_bytes bytes) { return {bytes.data, bytes.size}; }

// The message points into the two strings, which need last only until it has been published.
tandem_message message(std::string_view topic, std::string_view payload) {
    tandem_message made{};
    made.topic = {topic.data(), topic.size()};
    made.payload = {payload.data(), payload.size()};
    return made;
}

// Handle frees a handle at the end of its scope.
struct Handle {
    tandem_handle number = 0;

    Handle() = default;
    Handle(const Handle &) = delete;
    Handle &operator=(const Handle &) = delete;
    ~Handle() { tandem_close(number, timeout); }

    // Unlike the destructor, this reports messages that may not have arrived.
    void close() { check(tandem_close(std::exchange(number, 0), timeout)); }
};

// Result frees a result at the end of its scope, and with it the messages.
struct Result : tandem_result {
    Result() : tandem_result{} {}
    Result(const Result &) = delete;
    Result &operator=(const Result &) = delete;
    ~Result() { tandem_result_free(this); }
};

void publish_and_receive(tandem_handle client) {
    Handle prices;
    check(tandem_subscribe(client, "prices/#", nullptr, timeout, &prices.number));

    tandem_message price = message("prices/eur", "1.0842");
    check(tandem_publish(client, &price, 1, timeout)); // No sleep: it cannot be missed.

    Result received;
    check(tandem_receive(prices.number, 1, timeout, &received));
    std::cout << view(received.messages->topic) << ' ' << view(received.messages->payload) << '\n';
}

void ask_and_answer(tandem_handle client) {
    Handle questions;
    check(tandem_subscribe(client, "quote", R"({"group": "desk"})", timeout, &questions.number));
    auto responder = std::async(std::launch::async, [&] {
        Result asked;
        check(tandem_receive(questions.number, 1, timeout, &asked));
        std::string text = std::string(view(asked.messages->payload)) + " is at 1.2710";
        tandem_message reply = message("", text);
        check(tandem_reply(client, asked.messages, &reply, timeout));
    });

    tandem_message question = message("quote", "gbp");
    Result answer;
    check(tandem_request(client, &question, timeout, &answer));
    std::cout << view(answer.messages->payload) << '\n';
    responder.get();
}

} // namespace

int main(int argc, char **argv) try {
    Handle client;
    check(tandem_connect(argc > 1 ? argv[1] : "127.0.0.1:5555", nullptr, timeout, &client.number));
    publish_and_receive(client.number);
    ask_and_answer(client.number);
    client.close();
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
