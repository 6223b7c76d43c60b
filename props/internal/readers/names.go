package readers

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/status"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

func tryNames(t *trial) {
	tryEnum[message.Mode](t, "routing", "direct", "overlay")
	tryEnum[message.Overflow](t, "block", "drop", "latest")
	tryEnum[message.Framing](t, "multipart", "spaced", "joined")
	tryEnum[topic.Dialect](t, "mqtt", "amqp", "prefix")
	_, err := (topic.Prefix + 1).MarshalText()
	t.require(errors.Is(err, message.ErrInvalid), "an unknown dialect is written")
	t.equal(fmt.Sprint(mqtt("a/#"), amqp("a.#"), prefix("a")), "a/# amqp:a.# prefix:a", "the text of three filters")

	id := message.PeerID(sometimes(t, t.number(64)))
	survivesJSON(t, id)
	survivesJSON(t, status.Text(pick(t, "", `"`, "é")+sometimes(t, string(t.bytes()))))
	plain, _ := status.Text("é\"").MarshalText()
	t.equal(string(plain), "é\"", "plain text in JSON")
	t.require(errors.Is(id.UnmarshalText([]byte("nobody")), message.ErrInvalid), "a peer may be called nobody")
	t.equal(fmt.Sprint(message.PeerID(0), message.ID{Publisher: 255, Sequence: 7}), "broker 00000000000000ff-7", "the text of two IDs")
	t.equal(message.ReplyTopic(255), "$reply/00000000000000ff", "a reply topic")

	for text, event := range map[string]message.Event{
		`gap: 3 lost on "a\n" from broker`:                {Kind: message.Gap, Count: 3, Topic: "a\n"},
		`interrupted: 0000000000000001 at "x:1": "reset"`: {Kind: message.Interrupted, Peer: 1, Address: "x:1", Cause: "reset"},
		`peer-left: 0000000000000001`:                     {Kind: message.PeerLeft, Peer: 1},
	} {
		t.equal(event.String(), text, "the text of an event")
	}
	t.refusals()
}

func tryEnum[T interface {
	~uint8
	fmt.Stringer
	encoding.TextMarshaler
}, P interface {
	*T
	encoding.TextUnmarshaler
}](t *trial, names ...string) {
	want := T(t.Dice(len(names)))
	written, err := want.MarshalText()
	t.require(err == nil && string(written) == names[want] && want.String() == names[want], "%s is written as %q", names[want], written)
	got, typed := T(len(names)), pick(t, "", " ")+t.anyCase(names[want])
	t.require(strings.Contains(got.String(), fmt.Sprint(len(names))), "a value with no name is written as %s", got)
	err = P(&got).UnmarshalText([]byte(typed))
	t.require(err == nil && got == want, "%q is read as %s, with the error %v", typed, got, err)
	err = P(&got).UnmarshalText([]byte(typed + "x"))
	t.require(errors.Is(err, message.ErrInvalid) && got == want, "%q is read as %s, with the error %v", typed+"x", got, err)
	t.refused(err, names[len(names)-1], typed+"x")
}

func survivesJSON[T comparable](t *trial, value T) {
	var got T
	data, err := json.Marshal(value)
	err = errors.Join(err, json.Unmarshal(data, &got))
	t.require(err == nil && got == value, "%v comes back from the JSON %s as %v, with the error %v", value, data, got, err)
}

// refusals holds errors to the manual's codes.
func (t *trial) refusals() {
	const mostBytes = 1024
	kinds := []error{1: errors.New("other"), message.ErrInvalid, message.ErrLimit, message.ErrDenied, message.ErrVersion, wire.ErrMalformed}
	code := 1 + t.Dice(len(kinds)-1)
	sent := fmt.Errorf("%w: %s", kinds[code], longPattern[:pick(t, 3, mostBytes)])
	refusal, text := wire.Refuse(sent), sent.Error()
	t.equal(refusal, wire.Refusal{Code: uint8(code), Text: text[:min(len(text), mostBytes)]}, "a refusal")
	for other := 2; other < len(kinds); other++ {
		t.equal(errors.Is(refusal.Err(), kinds[other]), other == code, "whether code %d is %q", code, kinds[other])
	}
	later := wire.Refusal{Code: uint8(len(kinds)), Text: "new"}.Err()
	t.require(later != nil && later.Error() == "new" && errors.Unwrap(later) == nil, "a later version's code gives %v", later)
	for refusal, kind := range []error{nil, machine.Untrusted: message.ErrDenied, machine.Crowded: message.ErrLimit} {
		err := link.Failure(machine.Event{Kind: machine.Closed, Refusal: machine.Refusal(refusal), Cause: "why"})
		t.require(err != nil && err.Error() == "why" && errors.Is(errors.Unwrap(err), kind), "a handshake with refusal %d fails with %v", refusal, err)
	}
	t.require(wire.Refuse(nil).Err() == nil, "success crosses the wire as an error")
}
