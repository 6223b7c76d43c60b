package broker_test

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"net/http"
	"testing"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/certtest"
)

func TestTheHTTPPortUsesTLSAndIsNoWayAroundCertificates(t *testing.T) {
	t.Parallel()
	authority, admin := certtest.NewAuthority(), broker.Permissions{Admin: broker.AllTopics()}
	config := broker.Config{Listen: "127.0.0.1:0", HTTP: "https://127.0.0.1:0", Grace: -1, Logger: slog.New(slog.DiscardHandler)}
	if _, err := broker.Start(t.Context(), config); !errors.Is(err, broker.ErrInvalid) {
		t.Errorf("with no certificate: %v", err)
	}
	config.TLS, config.Access = authority.Server(true), &broker.Access{Users: []broker.User{
		{Name: "operator", Permissions: admin}, {Name: "scraper", Tokens: []string{"secret"}, Permissions: admin}, {Name: "reader"},
	}}
	b, err := broker.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = b.Close(t.Context()) }()
	get := func(settings *tls.Config, route, token string) int {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, b.HTTPAddress()+route, nil)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := (&http.Transport{TLSClientConfig: settings, DisableKeepAlives: true}).RoundTrip(request)
		if err != nil {
			return 0
		}
		_ = response.Body.Close()
		return response.StatusCode
	}
	for _, c := range []struct {
		certificate, route, token string
		want                      int
	}{
		{"", "/healthz", "", 200}, {"", "/metrics", "", 401}, {"", "/metrics", "secret", 401}, {"reader", "/status", "", 401},
		{"operator", "/status", "wrong", 401}, {"operator", "/status", "", 200}, {"reader", "/metrics", "secret", 200},
	} {
		if got := get(authority.Client(c.certificate), c.route, c.token); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
	successor := certtest.NewAuthority()
	config.TLS = successor.Server(true)
	if _, err := b.Reload(config); err != nil || get(successor.Client(""), "/healthz", "") != 200 || get(authority.Client(""), "/healthz", "") != 0 {
		t.Errorf("the port did not follow a new certificate: %v", err)
	}
}
