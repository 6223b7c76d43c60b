package mqtt

import (
	"slices"
	"testing"

	"example.com/tandem/impl/broker"
	"example.com/tandem/model/gateway/mqtt/packet"
)

func as(name string, request packet.Connect) packet.Connect {
	request.User, request.Password = []byte(name), []byte(token+name)
	return request
}

func startWithUsers(t *testing.T) (address string) {
	own := broker.Topics{Allow: []broker.Filter{{Pattern: "open/#"}}, Deny: []broker.Filter{{Pattern: "open/secret"}}}
	_, address = start(t, broker.Config{Access: &broker.Access{Users: []broker.User{
		{Name: "ann", Tokens: []string{token + "ann"}, Permissions: broker.Permissions{Publish: broker.AllTopics(), Subscribe: broker.AllTopics()}},
		{Name: "bob", Tokens: []string{token + "bob"}, Permissions: broker.Permissions{Publish: own, Subscribe: own}},
	}}})
	return address
}

func TestLoginsAreRefusedWithTheirReason(t *testing.T) {
	t.Parallel()
	address := startWithUsers(t)
	for _, v := range []packet.Version{packet.V311, packet.V5} {
		withWill := as("bob", clean(v))
		withWill.Will = message("closed", "", 0)
		for want, requests := range map[packet.Reason][]packet.Connect{
			packet.BadLogin: {as("eve", clean(v))}, packet.NotAuthorized: {clean(v), withWill}, packet.Success: {as("ann", clean(v))},
		} {
			for _, request := range requests {
				if got := greet(t, address, request).connack.Reason; got != want {
					t.Errorf("%+v is answered with %#x, want %#x", request, got, want)
				}
			}
		}
	}
}

func TestPermissionsBoundWhatAClientWritesAndReads(t *testing.T) {
	t.Parallel()
	address := startWithUsers(t)
	ann := connect(t, address, as("ann", clean(packet.V5))).subscribe("closed", 0)
	for _, request := range []packet.Connect{clean(packet.V5), stored(packet.V5, "bob")} {
		bob := connect(t, address, as("bob", request))
		got := bob.ask(packet.Filter{Pattern: "#", Options: 1}, packet.Filter{Pattern: "closed"}, packet.Filter{Pattern: "open/secret"}, packet.Filter{Pattern: "$share/g/#"})
		if want := []packet.Reason{1, packet.NotAuthorized, packet.Unspecified, packet.NotAuthorized}; !slices.Equal(got, want) {
			t.Errorf("the subscriptions have the codes %x, want %x", got, want)
		}
		bob.send(message("closed", "denied", 0), message("closed", "denied", 1))
		bob.expectAck(packet.PUBACK, 1, packet.NotAuthorized)
		ann.publish("open/secret", "hidden")
		ann.publish("open/news", "shown")
		bob.expectMessage("shown")
	}
	old := connect(t, address, as("bob", clean(packet.V311)))
	old.send(message("closed", "denied", 1))
	if frame, err := old.read(); err == nil {
		t.Errorf("a denied message of MQTT 3.1.1 is answered with %v", frame.Type)
	}
	ann.send(message("closed", "permitted", 0))
	ann.expectMessage("permitted")
}

func TestASessionBelongsToItsUser(t *testing.T) {
	t.Parallel()
	address := startWithUsers(t)
	first := connect(t, address, as("ann", stored(packet.V5, "shared name"))).subscribe("open/a", 1)
	bob := connect(t, address, as("bob", stored(packet.V5, "shared name")))
	if bob.connack.SessionPresent {
		t.Error("a user finds another's session")
	}
	bob.publish("open/a", "for ann")
	first.expectMessage("for ann")

	second := connect(t, address, as("ann", stored(packet.V5, "shared name")))
	if reason := first.expectEnd(); reason != packet.TakenOver || !second.expectMessage("for ann").Duplicate {
		t.Errorf("a takeover has the reason %#x, or does not send the message in flight again", reason)
	}
}
