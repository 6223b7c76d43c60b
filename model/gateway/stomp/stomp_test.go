package stomp

import (
	"strings"
	"testing"

	"example.com/tandem/model/message"
)

func TestADurableSubscriptionHasRabbitMQsNameForItsQueue(t *testing.T) {
	// The digest is Erlang's md5(term_to_binary({"orders.#", "billing"})).
	if got := durableQueueName("orders.#", "billing"); got != "stomp-subscription-EbLD-aXTpDOxFxrgNvYYZg" {
		t.Errorf("got %s", got)
	}
}

func TestDestinationsAreReadAndWritten(t *testing.T) {
	for _, test := range []struct{ text, exchange, key, delivered string }{
		{"jobs", "", "jobs", "/queue/jobs"},
		{"/queue/a%2Fb", "", "a/b", "/queue/a%2Fb"},
		{"/amq/queue/é%", "", "é%", "/queue/%C3%A9%25"},
		{"/reply-queue/a/b", "", "a/b", "/queue/a%2Fb"},
		{"/topic/a.*", "amq.topic", "a.*", "/topic/a.*"},
		{"/exchange/amq.topic/a", "amq.topic", "a", "/topic/a"},
		{"/exchange/x/", "x", "", "/exchange/x"},
		{"/exchange/x/k", "x", "k", "/exchange/x/k"},
	} {
		d, err := parseDestination(test.text)
		if got := formatDestination(d.exchange, d.key); err != nil || d.exchange != test.exchange || d.key != test.key || got != test.delivered {
			t.Errorf("%s: got %+v and %s, %v", test.text, d, got, err)
		}
	}
	for _, text := range []string{"", "/", "/queue", "/queue/", "/queues/a", "/topic/a/b", "/exchange//k", "/exchange/x/k/", "/reply-queue", "a/b"} {
		if d, err := parseDestination(text); err == nil {
			t.Errorf("%q is read as %+v", text, d)
		}
	}
}

func TestTheOpeningFindsThePasscodeAndNothingElse(t *testing.T) {
	const first = "\nSTOMP\r\nx-passcode:decoy\r\nlogin: me\r\npasscode: a\\cb\r\n\r\n\npasscode:body\x00"
	for n := range len(first) {
		if opening := Opening([]byte(first[:n])); opening.Complete || opening.Err != nil {
			t.Fatalf("after %d bytes: %+v", n, opening)
		}
	}
	opening := Opening([]byte(first + "SEND"))
	if !opening.Complete || opening.Name != "me" || string(opening.Secret) != `a\cb` || string(opening.Decoded) != "a:b" || opening.Default {
		t.Errorf("got %+v", opening)
	}
	if refusal := string(opening.Refusal(message.ErrDenied)); !strings.HasSuffix(refusal, "\n\nAccess refused for user 'me'\n\x00\n") {
		t.Errorf("the refusal is %q", refusal)
	}
	if opening := Opening([]byte("CONNECT\n\n\npasscode:body\x00")); !opening.Complete || len(opening.Secret)+len(opening.Decoded) > 0 {
		t.Errorf("with no login: %+v", opening)
	}
	if opening := Opening([]byte("SEND\n\n\x00")); opening.Err == nil {
		t.Errorf("a SEND opens a connection: %+v", opening)
	}
}
