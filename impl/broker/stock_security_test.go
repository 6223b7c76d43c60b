package broker

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tandem/impl/certtest"
	"example.com/tandem/impl/curvekey"
	"example.com/tandem/impl/internal/address"
	"example.com/tandem/impl/internal/zmtp"
	"example.com/tandem/model/machine"
)

var brokerKey, deskKey = curvekey.NewSecret(), curvekey.NewSecret()

// withDesk returns rules with one user, who may read everything.
func withDesk(tokens []string, keys ...curvekey.Key) *Access {
	desk := User{Name: "desk", Tokens: tokens, Permissions: Permissions{Subscribe: AllTopics()}}
	for _, key := range keys {
		desk.CurveKeys = append(desk.CurveKeys, key.Public().Z85())
	}
	return &Access{Users: []User{desk}}
}

// dialXPub shakes hands as a SUB socket.
func dialXPub(t *testing.T, b *Broker, as zmtp.Client) error {
	t.Helper()
	at, _ := address.Parse(b.Stock().XPub)
	conn, err := at.Dial(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_, err = as.Connect(conn, machine.Tap)
	return err
}

func TestStockSettingsThatCannotWorkAreRefused(t *testing.T) {
	const at = "127.0.0.1:0"
	key, token, authority, tap := brokerKey.Z85(), []string{"t"}, certtest.NewAuthority(), []string{"ipc://" + t.Name()}
	twins := withDesk(nil, deskKey)
	twins.Users = append(twins.Users, User{Name: "twin", CurveKeys: twins.Users[0].CurveKeys})
	for want, config := range map[string]Config{
		"40 characters":      {Stock: Stock{CurveKey: "hunter2"}},
		"the same CURVE key": {Stock: Stock{CurveKey: key}, Access: twins},
		"mutual TLS":         {Stock: Stock{Mechanisms: []string{"PLAIN"}}, TLS: authority.Server(true)},
		"mechanisms [NULL]":  {Stock: Stock{XPub: at}, Access: withDesk(token), TLS: authority.Server(false)},
		"mechanisms [CURVE]": {Stock: Stock{XPub: at, CurveKey: key}, Access: withDesk(token)},
		"may use the xsub":   {Stock: Stock{XSub: at, CurveKey: key}, Access: withDesk(nil, deskKey)},
		"not among the taps": {Stock: Stock{Taps: tap, TapLogins: map[string]TapLogin{"ipc://other": {ServerKey: key}}}},
		"takes only one":     {Stock: Stock{Taps: tap, TapLogins: map[string]TapLogin{"": {ServerKey: key, Password: "hunter2"}}}},
		"may have 255 bytes": {Stock: Stock{Taps: tap, TapLogins: map[string]TapLogin{"": {Password: strings.Repeat("hunter2", 40)}}}},
	} {
		if _, err := startSecured(t, config); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAReloadChangesTheBrokersKeyButCannotTakeItAway(t *testing.T) {
	config := Config{Listen: "127.0.0.1:0", Grace: -1, Stock: Stock{XPub: "127.0.0.1:0", CurveKey: brokerKey.Z85()}}
	b, err := startSecured(t, config)
	if err != nil {
		t.Fatal(err)
	}
	next := curvekey.NewSecret()
	config.Stock.CurveKey = next.Z85()
	if names, err := b.Reload(config); err != nil || len(names) > 0 {
		t.Fatalf("got %q and %v", names, err)
	}
	config.Stock.CurveKey = ""
	if names, err := b.Reload(config); err != nil || !slices.Equal(names, []string{"Stock.CurveKey"}) {
		t.Fatalf("got %q and %v", names, err)
	}
	for client, gets := range map[zmtp.Client]bool{
		{Mechanism: zmtp.Curve, Secret: deskKey, ServerKey: next.Public()}:      true,
		{Mechanism: zmtp.Curve, Secret: deskKey, ServerKey: brokerKey.Public()}: false,
		{}: false,
	} {
		if err := dialXPub(t, b, client); (err == nil) != gets {
			t.Errorf("%s with %s: got %v", client.Mechanism, client.ServerKey.Z85(), err)
		}
	}
}

func TestAWideStockPortIsWarnedOfUnlessItIsSafe(t *testing.T) {
	keyed, open := Stock{CurveKey: brokerKey.Z85()}, withDesk(nil, deskKey)
	open.XPub = AllTopics()
	for name, c := range map[string]struct {
		config Config
		want   string
	}{
		"any key":       {Config{Stock: keyed}, "no authentication"},
		"a port's rule": {Config{Stock: keyed, Access: open}, "no authentication"},
		"passwords":     {Config{Access: withDesk([]string{"t"})}, "no TLS or CURVE"},
		"listed keys":   {Config{Stock: keyed, Access: withDesk(nil, deskKey)}, ""},
	} {
		var log strings.Builder
		c.config.Logger = slog.New(slog.NewTextHandler(&log, nil))
		s, err := newSecurity(c.config)
		if err != nil {
			t.Fatal(err)
		}
		anonymous, encrypted := s.stockExposure(machine.XPub)
		s.warnIfExposed("tcp://0.0.0.0:1", anonymous, encrypted)
		if !strings.Contains(log.String(), c.want) || c.want == "" && log.Len() > 0 {
			t.Errorf("%s: logged %q, want %q", name, &log, c.want)
		}
	}
}
