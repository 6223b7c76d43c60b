package host

import (
	"strings"
	"testing"

	"example.com/tandem/impl/certtest"
	"example.com/tandem/impl/curvekey"
	"example.com/tandem/impl/internal/trust"
	"example.com/tandem/impl/internal/zmtp"
	"example.com/tandem/model/machine"
)

func TestWhoABrokerLetsIn(t *testing.T) {
	ours, theirs := certtest.NewAuthority(), certtest.NewAuthority()
	users, welcoming := &trust.Users{}, &trust.Users{Anonymous: true}
	must(t, users.Add("ann", "old", "new"))
	must(t, users.Add("bob"))
	must(t, users.Add("cy"))
	must(t, users.AddKey("cy", curvekey.NewSecret().Public().Z85()))
	foreign := theirs.Client("bob")
	foreign.RootCAs = ours.Pool
	tokens, secure := trust.Acceptor{Users: users}, trust.Acceptor{TLS: ours.Server(false), Users: users}
	mutual := trust.Acceptor{TLS: ours.Server(true), Users: users}

	for name, c := range map[string]struct {
		gate              trust.Acceptor
		dialer            trust.Dialer
		identity, refusal string
	}{
		"token":                  {gate: tokens, dialer: trust.Dialer{Token: "old"}, identity: "ann"},
		"second token over TLS":  {gate: secure, dialer: trust.Dialer{Token: "new", TLS: ours.Client("")}, identity: "ann"},
		"certificate":            {gate: mutual, dialer: trust.Dialer{TLS: ours.Client("bob")}, identity: "bob"},
		"certificate, no roster": {gate: trust.Acceptor{TLS: mutual.TLS}, dialer: trust.Dialer{TLS: ours.Client("eve")}, identity: "eve"},
		"anonymous":              {gate: trust.Acceptor{Users: welcoming}},
		"no token":               {gate: tokens, refusal: "requires a token"},
		"wrong token":            {gate: trust.Acceptor{Users: welcoming}, dialer: trust.Dialer{Token: "x"}, refusal: "not know this token"},
		"a token user's name":    {gate: mutual, dialer: trust.Dialer{TLS: ours.Client("ann")}, refusal: "requires a token"},
		"a key user's name":      {gate: mutual, dialer: trust.Dialer{TLS: ours.Client("cy")}, refusal: "requires a token"},
		"unlisted certificate":   {gate: mutual, dialer: trust.Dialer{TLS: ours.Client("eve")}, refusal: `no user for the certificate of "eve"`},
		"no certificate":         {gate: mutual, dialer: trust.Dialer{Token: "old", TLS: ours.Client("")}, refusal: "certificate required"},
		"foreign certificate":    {gate: mutual, dialer: trust.Dialer{TLS: foreign}, refusal: "unknown certificate authority"},
		"foreign broker":         {gate: secure, dialer: trust.Dialer{TLS: theirs.Client("")}, refusal: "unknown authority"},
		"plain client":           {gate: secure, dialer: trust.Dialer{Token: "old"}, refusal: "requires TLS"},
		"plain broker":           {gate: tokens, dialer: trust.Dialer{TLS: ours.Client("")}, refusal: "the peer does not"},
	} {
		t.Run(name, func(t *testing.T) {
			c.dialer.Key = trust.NewKey()
			server, client := newRig(t, Options{Acceptor: c.gate}), newRig(t, Options{Dialer: c.dialer})
			client.cause(machine.Effect{Kind: machine.Dial, Conn: 1, Address: server.listen()})
			if c.refusal != "" {
				if got := client.expect(machine.Closed); got.Refusal != machine.Untrusted || !strings.Contains(got.Cause, c.refusal) {
					t.Fatalf("got %+v", got)
				}
				return
			}
			if got := server.expect(machine.Accepted); got.Identity != c.identity || got.Peer != c.dialer.Key.ID() {
				t.Fatalf("got %+v", got)
			}
		})
	}
}

func TestClientsProveTheirIDsToEachOther(t *testing.T) {
	publisher, subscriber := trust.NewKey(), trust.NewKey()
	server := newRig(t, Options{Acceptor: trust.Acceptor{Key: publisher}})
	client := newRig(t, Options{Dialer: trust.Dialer{Key: subscriber}})
	dial := machine.Effect{Kind: machine.Dial, Conn: 1, Address: server.listen(), Peer: publisher.ID(), Secure: true}
	client.cause(dial)
	client.expect(machine.Connected)
	if got := server.expect(machine.Accepted).Peer; got != subscriber.ID() {
		t.Fatalf("proved %x, want %x", got, subscriber.ID())
	}
	checkStream(t, client)

	dial.Conn, dial.Peer = 3, trust.NewKey().ID()
	client.cause(dial)
	if cause := client.expect(machine.Closed).Cause; !strings.Contains(cause, "another client") {
		t.Fatal(cause)
	}

	dial.Conn, dial.Secure = 5, false
	client.cause(dial)
	if got := server.expect(machine.Accepted).Peer; got != 0 {
		t.Fatalf("a plain link proved %x", got)
	}
}

func TestOnlyABrokerIsShownTheToken(t *testing.T) {
	users := &trust.Users{}
	must(t, users.Add("ann", "secret"))
	server := newRig(t, Options{Acceptor: trust.Acceptor{Users: users}})
	client := newRig(t, Options{Dialer: trust.Dialer{Token: "secret"}})
	client.cause(machine.Effect{Kind: machine.Dial, Conn: 1, Address: server.listen(), Peer: 7})
	if cause := client.expect(machine.Closed).Cause; !strings.Contains(cause, "requires a token") {
		t.Fatal(cause)
	}
}

func TestAClaimWithoutItsSignatureProvesNothing(t *testing.T) {
	r := newRig(t, Options{Acceptor: trust.Acceptor{Users: &trust.Users{Anonymous: true}}})
	_, err := zmtp.Connect(dialSilently(t, r.listen()), machine.Native, zmtp.Metadata{"X-Claim": strings.Repeat("k", 96)})
	must(t, err)
	if got := r.expect(machine.Accepted).Peer; got != 0 {
		t.Fatalf("proved %x", got)
	}
}
