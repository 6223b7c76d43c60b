package broker

import (
	"log/slog"
	"net/http"
	"testing"
)

// Many brokers listen on loopback and open the HTTP port to a network, to be scraped.
func TestTheConsoleOfAnOpenBrokerReachesNoFurtherThanItsPort(t *testing.T) {
	t.Parallel()
	b, err := Start(t.Context(), Config{Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = b.Close(t.Context()) }()
	host := b.consoleHost(Config{})
	for peer, admitted := range map[string]bool{"127.0.0.1:9": true, "[::1]:9": true, "@": true, "192.0.2.1:9": false, "[fe80::1%eth0]:9": false} {
		if _, err := host.Identify(&http.Request{RemoteAddr: peer}); (err == nil) != admitted {
			t.Errorf("a request from %s: %v", peer, err)
		}
	}
}
