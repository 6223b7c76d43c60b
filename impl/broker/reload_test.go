package broker

import (
	"errors"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tandem/impl/internal/address"
	"example.com/tandem/impl/internal/zmtp"
	"example.com/tandem/model/machine"
)

// logIn makes a connection that has shown a token, and has said nothing since.
func logIn(t *testing.T, b *Broker, token string) (net.Conn, error) {
	t.Helper()
	at, _ := address.Parse(b.Address())
	conn, err := at.Dial(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_, err = zmtp.Connect(conn, machine.Native, zmtp.Metadata{"X-Token": token})
	return conn, err
}

func TestOneUsersFloodLeavesConnectionsForAnother(t *testing.T) {
	rules := operatorOnly()
	rules.Users = append(rules.Users, User{Name: "greedy", Tokens: []string{"more"}})
	b, err := startSecured(t, Config{Access: rules, Lease: time.Minute, Limits: Limits{Connections: 16}})
	if err != nil {
		t.Fatal(err)
	}
	for i := range 20 {
		if _, err := logIn(t, b, "more"); (err == nil) != (i < 14) || err != nil && !strings.Contains(err.Error(), "kept for others") {
			t.Fatalf("connection %d: got %v", i+1, err)
		}
	}
	if _, err := logIn(t, b, "secret"); err != nil {
		t.Fatalf("the other user is locked out: %v", err)
	}
}

func TestReloadTakesEditedRulesAndNamesWhatNeedsARestart(t *testing.T) {
	config := Config{Access: operatorOnly()}
	b, err := startSecured(t, config)
	if err != nil {
		t.Fatal(err)
	}
	config.Listen, config.Grace = "127.0.0.1:0", -1
	config.Access.Users[0].Tokens[0], config.Mode, config.Limits = "fresh", Direct, Limits{PayloadBytes: 99, Clients: 7}
	if names, err := b.Reload(config); err != nil || !slices.Equal(names, []string{"Mode", "Limits.PayloadBytes"}) {
		t.Fatalf("got %q and %v", names, err)
	}
	config.Access = &Access{Anonymous: &Permissions{Publish: Topics{Allow: []Filter{{Pattern: "a/#/b"}}}}}
	if _, err := b.Reload(config); !errors.Is(err, ErrInvalid) {
		t.Fatalf("a bad rule gave %v", err)
	}
	for token, valid := range map[string]bool{"fresh": true, "secret": false, "": false} {
		if _, err := logIn(t, b, token); (err == nil) != valid {
			t.Errorf("token %q: got %v", token, err)
		}
	}
}
