package zmtp

import (
	"bytes"
	"errors"
	"net"
	"strings"
	"testing"

	"example.com/tandem/impl/fuzztest"
	"example.com/tandem/model/machine"
)

// script is a peer that says fixed bytes and then hangs up.
type script struct {
	net.Conn
	says  *strings.Reader
	heard bytes.Buffer
}

func (s *script) Read(into []byte) (int, error)  { return s.says.Read(into) }
func (s *script) Write(data []byte) (int, error) { return s.heard.Write(data) }

func saying(text string) *script { return &script{says: strings.NewReader(text)} }

func greeting(major, mechanism string) string {
	text := "\xff\x00\x00\x00\x00\x00\x00\x00\x01\x7f" + major + "\x01" + mechanism
	return text + strings.Repeat("\x00", greetingBytes-len(text))
}

func ready(properties string) string {
	return greeting("\x03", "NULL") + string([]byte{flagCommand, byte(6 + len(properties))}) + "\x05READY" + properties
}

func typed(socketType string) string { return string(appendProperty(nil, "Socket-Type", socketType)) }

func admitAll(Metadata) error { return nil }

var faults = []struct{ name, says, want string }{
	{"nothing", "", "hung up"},
	{"HTTP", "GET / HTTP/1.1\r\n", "does not speak ZMTP"},
	{"TLS", "\x16\x03\x01", "speaks TLS"},
	{"ZMTP 2", greeting("\x01", "")[:11], "ZMTP 3"},
	{"PLAIN", greeting("\x03", "PLAIN"), `"PLAIN"`},
	{"huge claim", greeting("\x03", "NULL") + "\x06\x00\x00\x01\x00\x00\x00\x00\x00", "claims 1099511627776 bytes"},
	{"endless parts", greeting("\x03", "NULL") + "\x05\x00\x05\x00", "other than a command"},
	{"early message", greeting("\x03", "NULL") + "\x00\x01x", "other than a command"},
	{"empty command", greeting("\x03", "NULL") + "\x04\x00", "malformed"},
	{"cut-off frame", ready(typed("DEALER"))[:80], "hung up"},
	{"cut-off metadata", ready("\x0bSocket-Type\x00"), "malformed"},
	{"no socket type", ready(""), `type ""`},
	{"unknown socket type", ready(typed("TEAPOT")), `type "TEAPOT"`},
	{"wrong socket type", ready(typed("PUB")), `type "PUB"`},
}

func TestFaultyPeersGetAnErrorThatNamesTheFault(t *testing.T) {
	for _, fault := range faults {
		_, dialled := Connect(saying(fault.says), machine.Native, nil)
		for _, err := range []error{dialled, Accept(saying(fault.says), machine.Native, admitAll)} {
			if err == nil || !strings.Contains(err.Error(), fault.want) {
				t.Errorf("%s: got %v, want %q", fault.name, err, fault.want)
			}
		}
	}
}

func TestEachPortTakesItsSocketTypeAndReadsNoFurther(t *testing.T) {
	for port, peer := range map[machine.Port]string{machine.Native: "DEALER", machine.XSub: "PUB", machine.XPub: "SUB", machine.Pull: "PUSH"} {
		conn := saying(ready(typed(peer)) + "rest")
		if err := Accept(conn, port, admitAll); err != nil || conn.says.Len() != len("rest") {
			t.Errorf("%s: %v, with %d bytes unread", peer, err, conn.says.Len())
		}
	}
	if _, err := Connect(saying(ready(typed("PUB"))), machine.Tap, nil); err != nil {
		t.Error(err)
	}
}

func TestMetadataGoesInAndARefusalComesBack(t *testing.T) {
	long := strings.Repeat("t", 2000)
	dialler := saying(ready(typed("ROUTER")))
	if _, err := Connect(dialler, machine.Native, Metadata{"X-Token": long}); err != nil {
		t.Fatal(err)
	}
	listener := saying(dialler.heard.String())
	_ = Accept(listener, machine.Native, func(peer Metadata) error {
		if peer["x-token"] != long {
			t.Errorf("got %q", peer)
		}
		return Refusal("no\x1b[2J")
	})
	_, err := Connect(saying(listener.heard.String()), machine.Native, nil)
	if refusal, _ := errors.AsType[Refusal](err); refusal != "no?[2J" {
		t.Fatalf("got %v", err)
	}
}

func FuzzAccept(f *testing.F) {
	f.Add(ready(typed("DEALER")))
	for _, fault := range faults {
		f.Add(fault.says)
	}
	f.Fuzz(func(t *testing.T, says string) {
		defer fuzztest.Cap(t, len(says))()
		_, _ = Connect(saying(says), machine.Native, nil)
		if Accept(saying(says), machine.Native, admitAll) == nil && !strings.Contains(says, "READY") {
			t.Fatal("admitted a peer that never said READY")
		}
	})
}
