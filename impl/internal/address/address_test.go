package address

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/tandem/impl/porttest"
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
		"tcp://::1:5555":         "tcp://[::1]:5555",
		"tcp://127.1:1":          "tcp://127.0.0.1:1",
		"tcp://0x7f000001:1":     "tcp://127.0.0.1:1",
		"tcp://0:1":              "tcp://0.0.0.0:1",
		"tcp://0b1.cafe:1":       "tcp://0b1.cafe:1",
		"tcp://eth1;broker:1":    "tcp://eth1:0;broker:1",
		"tcp://[::1]:*;[::1]:1":  "tcp://[::1]:0;[::1]:1",
		"ipc://@abstract":        "ipc://@abstract",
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
		"a:b;c:1":                           "its source",
		"a;b;c:1":                           "neither a host name",
		"::1":                               "[::1]:5555",
		"broker:65536":                      `the port "65536"`,
		"broker:http":                       `the port "http"`,
		"inproc://x":                        `the transport "inproc"`,
		"a b:1":                             "neither a host name",
		"ipc://":                            "the path is missing",
		"ipc://a\x1bb":                      "control character",
		"ipc://" + strings.Repeat("a", 108): "108 bytes",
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
	first, err := a.Listen(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := a.Listen(t.Context(), ""); err == nil {
		t.Fatal("took over a socket in use")
	}
	first.(*net.UnixListener).SetUnlinkOnClose(false)
	_ = first.Close()
	second, err := a.Listen(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	_ = second.Close()

	if err := os.WriteFile(a.Path, []byte("precious"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := a.Listen(t.Context(), ""); err == nil {
		t.Fatal("replaced an ordinary file")
	}
}

func listenAt(t *testing.T, text string) net.Listener {
	t.Helper()
	a, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := a.Listen(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func dialFrom(t *testing.T, text string) (local Address) {
	t.Helper()
	a, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	conn, err := a.Dial(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	return Of(conn.LocalAddr())
}

func TestAWildcardPathIsNewAndLeavesNothingBehind(t *testing.T) {
	first, second := listenAt(t, "ipc://*"), listenAt(t, "ipc://*")
	bound := Of(first.Addr())
	if !filepath.IsAbs(bound.Path) || bound == Of(second.Addr()) {
		t.Fatalf("bound %v and %v", bound, second.Addr())
	}
	dialFrom(t, bound.String())
	_ = first.Close()
	if _, err := os.Stat(filepath.Dir(bound.Path)); err == nil {
		t.Error("the folder is left")
	}
	if _, err := ParseRemote("ipc://*"); err == nil {
		t.Error("a wildcard was taken for an address to dial")
	}
}

func TestInterfacesAndSources(t *testing.T) {
	interfaces, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	loopback := interfaces[slices.IndexFunc(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagLoopback != 0 })].Name
	bound := Of(listenAt(t, "tcp://"+loopback+":*").Addr())
	if bound.Host != "127.0.0.1" {
		t.Fatalf("bound %v", bound)
	}
	dialFrom(t, "tcp://"+loopback+";"+bound.hostPort())
	source := porttest.Reserve(t)
	if local := dialFrom(t, "tcp://"+source+";"+bound.hostPort()); local.hostPort() != source {
		t.Errorf("dialled from %v, want %s", local, source)
	}
}
