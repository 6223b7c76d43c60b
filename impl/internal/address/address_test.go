package address

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCanonicalForms(t *testing.T) {
	for text, want := range map[string]string{
		"tcp://127.0.0.1:5555":   "tcp://127.0.0.1:5555",
		" TCP://Broker:05555/\n": "tcp://broker:5555",
		"my_host.example:1":      "tcp://my_host.example:1",
		"tcp://*:*":              "tcp://0.0.0.0:0",
		":9090":                  "tcp://0.0.0.0:9090",
		"[0:0::1]:80":            "tcp://[::1]:80",
		"[fe80::1%eth0]:80":      "tcp://[fe80::1%eth0]:80",
		"ipc:///tmp/A b":         "ipc:///tmp/A b",
	} {
		got, err := Parse(text)
		if again, _ := Parse(want); err != nil || got.String() != want || again != got {
			t.Errorf("Parse(%q) = %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  "write it like",
		"5555":                              "write it like",
		"tcp://broker":                      "write it like",
		"::1:5555":                          "[::1]:5555",
		"broker:65536":                      `the port "65536"`,
		"broker:http":                       `the port "http"`,
		"inproc://x":                        `the transport "inproc"`,
		"a b:1":                             "neither a host name",
		"ipc://":                            "the path is missing",
		"ipc://a\x1bb":                      "control character",
		"ipc://" + strings.Repeat("a", 104): "104 bytes",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) gave %v, want %q", text, err, want)
		}
	}
}

func TestIsLocal(t *testing.T) {
	for text, want := range map[string]bool{
		"127.0.0.9:1": true, "[::1]:1": true, "localhost:1": true, "ipc://x": true,
		"*:1": false, "[::]:1": false, "192.0.2.1:1": false, "broker:1": false,
	} {
		if a, err := Parse(text); err != nil || a.IsLocal() != want {
			t.Errorf("%s: local is %t, %v", text, a.IsLocal(), err)
		}
	}
}

func TestOnlyAStaleSocketIsTakenOver(t *testing.T) {
	a := Address{Path: filepath.Join(t.TempDir(), "s")}
	first, err := a.Listen(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if _, err := a.Listen(t.Context()); err == nil {
		t.Fatal("took over a socket in use")
	}
	first.(*net.UnixListener).SetUnlinkOnClose(false)
	_ = first.Close()
	second, err := a.Listen(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	_ = second.Close()

	if err := os.WriteFile(a.Path, []byte("precious"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := a.Listen(t.Context()); err == nil {
		t.Fatal("replaced an ordinary file")
	}
}
