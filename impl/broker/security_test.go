package broker

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"example.com/tandem/impl/certtest"
	"example.com/tandem/impl/internal/address"
	"example.com/tandem/impl/internal/zmtp"
	"example.com/tandem/model/access"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

func operatorOnly() *Access {
	return &Access{Users: []User{{Name: "ops", Tokens: []string{"secret"}, Permissions: Permissions{Admin: AllTopics()}}}}
}

func startSecured(t *testing.T, config Config) (*Broker, error) {
	config.Listen, config.Grace, config.Logger = "127.0.0.1:0", -1, slog.New(slog.DiscardHandler)
	b, err := Start(t.Context(), config)
	if err == nil {
		t.Cleanup(func() { _ = b.Close(context.Background()) })
	}
	return b, err
}

func TestWideListeningIsWarnedOfUnlessItIsSafe(t *testing.T) {
	authority := certtest.NewAuthority()
	for name, c := range map[string]struct {
		config      Config
		bound, want string
	}{
		"loopback":   {Config{}, "tcp://127.0.0.1:1", ""},
		"open":       {Config{}, "tcp://0.0.0.0:1", "no authentication"},
		"TLS alone":  {Config{TLS: authority.Server(false)}, "tcp://0.0.0.0:1", "no authentication"},
		"anonymous":  {Config{Access: &Access{Anonymous: &Permissions{}}}, "tcp://[::]:1", "no authentication"},
		"tokens":     {Config{Access: operatorOnly()}, "tcp://0.0.0.0:1", "no TLS"},
		"both":       {Config{Access: operatorOnly(), TLS: authority.Server(false)}, "tcp://0.0.0.0:1", ""},
		"mutual TLS": {Config{TLS: authority.Server(true)}, "tcp://0.0.0.0:1", ""},
	} {
		var log strings.Builder
		c.config.Logger = slog.New(slog.NewTextHandler(&log, nil))
		s, err := newSecurity(c.config)
		if err != nil {
			t.Fatal(err)
		}
		s.warnIfExposed(c.bound, s.anonymous, s.gate.TLS != nil)
		if !strings.Contains(log.String(), c.want) || c.want == "" && log.Len() > 0 {
			t.Errorf("%s: logged %q, want %q", name, &log, c.want)
		}
	}
}

func TestAStockPortIsNoWayAroundLoggingIn(t *testing.T) {
	const at = "127.0.0.1:0"
	for _, config := range []Config{{Access: operatorOnly()}, {TLS: certtest.NewAuthority().Server(true)}} {
		for _, config.Stock = range []Stock{{XSub: at}, {XPub: at}, {Pull: at}, {Taps: []string{"ipc://" + t.Name()}}} {
			if _, err := startSecured(t, config); !errors.Is(err, message.ErrInvalid) || !strings.Contains(err.Error(), "permissions of its own") {
				t.Errorf("%+v: got %v", config.Stock, err)
			}
		}
	}
}

func TestHTTPIsNoWayAroundMutualTLS(t *testing.T) {
	authority := certtest.NewAuthority()
	for mutual, want := range map[bool]int{false: http.StatusOK, true: http.StatusUnauthorized} {
		b, err := startSecured(t, Config{Access: operatorOnly(), TLS: authority.Server(mutual), HTTP: "127.0.0.1:0"})
		if err != nil {
			t.Fatal(err)
		}
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, strings.Replace(b.HTTPAddress(), "tcp", "http", 1)+"/status", nil)
		request.Header.Set("Authorization", "Bearer secret")
		request.Close = true
		response, err := new(http.Transport).RoundTrip(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("mutual %t: got %s", mutual, response.Status)
		}
	}
}

func TestADealerWithATokenMayNotPoseAsAClientWithAKey(t *testing.T) {
	b, err := startSecured(t, Config{Access: operatorOnly()})
	if err != nil {
		t.Fatal(err)
	}
	at, _ := address.Parse(b.Address())
	for id, want := range map[message.PeerID]string{7: "user ops may not publish", access.KeyedBit | 7: "no proof of the key"} {
		conn, err := at.Dial(t.Context(), "")
		if err != nil {
			t.Fatal(err)
		}
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
		_, err = zmtp.Connect(conn, machine.Native, zmtp.Metadata{"X-Token": "secret"})
		script := wire.Append(nil, &wire.Hello{Version: wire.Version, From: id, Attempt: 1})
		script = wire.Append(wire.Append(script, &wire.Register{Stream: 1, Topic: "t", Next: 1}), &wire.Leave{})
		_, _ = conn.Write(script)
		if answer, _ := io.ReadAll(conn); !bytes.Contains(answer, []byte(want)) {
			t.Errorf("%s: got %q and %v, want %q", id, answer, err, want)
		}
		conn.Close()
	}
}

func TestABadSettingIsCalledInvalidOnce(t *testing.T) {
	const at = "udp://127.0.0.1:1"
	member := func(at string) Config {
		return Config{Data: t.TempDir(), Cluster: &Cluster{Name: "a", Members: map[string]string{"a": at}}}
	}
	badRule := Permissions{Publish: Topics{Allow: []Filter{{Pattern: "a/#/b"}}}}
	for name, config := range map[string]Config{
		"port":              {Stock: Stock{XSub: at}},
		"tap":               {Stock: Stock{Taps: []string{at}}},
		"http":              {HTTP: at},
		"member":            member(at),
		"undialable member": member("tcp://*:1"),
		"rule":              {Access: &Access{Anonymous: &badRule}},
	} {
		if _, err := startSecured(t, config); !errors.Is(err, message.ErrInvalid) || strings.Count(err.Error(), "invalid") != 1 {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
