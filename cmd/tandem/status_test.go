package main

import (
	"encoding/json"
	"os"
	"runtime"
	"strings"
	"testing"

	"example.com/tandem/impl/client"
)

// publishing starts a publisher on each topic, and returns once all are listed.
func (b brokerProcess) publishing(topics ...string) {
	b.t.Helper()
	for _, topic := range topics {
		sub := b.sub(topic, "--count", "1")
		b.client("pub", topic, "x", "--count", "0", "--rate", "20").start()
		sub.expectExit(0)
	}
}

func TestOperatorsCommands(t *testing.T) {
	inEveryMode(t, func(t *testing.T, mode string) {
		b := startBroker(t, "--mode", mode)
		b.publishing("prices/eur", "prices/usd", "bell\a")
		run := func(status int, args ...string) string {
			return b.client(args...).start().expectExit(status).stdout.String()
		}
		for line, want := range map[string]string{
			"topic list pri":         "prices/\n├── prices/eur  1 publisher, 0 subscriptions\n└── prices/usd  1 publisher",
			"topic list":             `bell\a`,
			"status":                 `bell\a  `,
			"status --limit 0":       "prices/usd",
			"__complete sub prices/": "prices/eur\nprices/usd\n:4",
			"__complete pub prices/": "prices/eur\nprices/usd\n:4",
			"why prices/+":           "matches 2 topics, and nothing stands in the way",
		} {
			if got := run(0, strings.Fields(line)...); !strings.Contains(got, want) {
				t.Errorf("%s printed:\n%s\nwhich lacks:\n%s", line, got, want)
			}
		}
		if got := run(1, "why", "price/eur"); !strings.Contains(got, "no publisher") || !strings.Contains(got, `did you mean "prices/eur"`) {
			t.Errorf("why printed:\n%s", got)
		}
		run(2, "why", "prices.#")

		watch := b.client("status", "--json", "--watch", "--interval", "1ms").start()
		var found client.Status
		if err := json.Unmarshal([]byte(watch.awaitStdout(`\n(.*)\n`)[1]), &found); err != nil || found.Mode.String() != mode || len(found.Topics) != 3 {
			t.Errorf("the second status is %+v: %v", found, err)
		}
		if runtime.GOOS != "windows" {
			watch.signal(os.Interrupt)
			watch.expectExit(0)
		}
	})
}

func TestBrokerLogsJSON(t *testing.T) {
	const port = "127.0.0.1:0"
	p := startTandem(t, "broker", "--listen", port, "--xsub", port, "--http", port, "--grace", "0", "--log-format", "json", "--log-level", "error")
	var line struct{ Msg, Address, XSub, HTTP string }
	if err := json.Unmarshal([]byte(p.awaitStderr(`^.*\n`)[0]), &line); err != nil || line.Msg != "ready" || line.XSub == "" || line.HTTP == "" {
		t.Errorf("the first line is %+v: %v", line, err)
	}
}
