//go:build unix

package main

import (
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/tandem/impl/porttest"
)

// malformedSession is a DEALER's greeting and handshake, and then an empty frame.
var malformedSession = "\xff\x00\x00\x00\x00\x00\x00\x00\x01\x7f\x03\x00NULL" + strings.Repeat("\x00", 48) +
	"\x04\x1c\x05READY\x0bSocket-Type\x00\x00\x00\x06DEALER" + "\x00\x00"

// visit connects, says some bytes, and waits for the broker to hang up.
func visit(t *testing.T, address, says string) {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(address, "tcp://"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(waitLimit))
	_, _ = io.WriteString(conn, says)
	_ = conn.(*net.TCPConn).CloseWrite()
	_, _ = io.Copy(io.Discard, conn)
}

func TestPeersCannotFloodTheLogAndAProbeIsNoWarning(t *testing.T) {
	t.Parallel()
	for name, says := range map[string]string{"probe": "", "malformed session": malformedSession, "other protocol": "GET / HTTP/1.1\r\n"} {
		broker := startTandem(t, "broker", "--listen", "127.0.0.1:0", "--grace", "0")
		address, began := broker.awaitStderr(`ready: .* at (\S+)`)[1], time.Now()
		for range 300 {
			visit(t, address, says)
		}
		broker.signal(syscall.SIGTERM)
		log := broker.expectExit(0).stderr.String()
		warnings, periods := strings.Count(log, "level=WARN"), 2+int(time.Since(began)/(5*time.Second))
		if says == "" && warnings > 0 || says != "" && (warnings > 11*periods || !strings.Contains(log, "suppressed=")) {
			t.Errorf("%s: %d warnings in\n%.3000s", name, warnings, log)
		}
	}
}

// fullPipe returns a pipe on which the next write blocks.
func fullPipe(t *testing.T) (reader, writer *os.File) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = reader.Close(), writer.Close() })
	raw, err := writer.SyscallConn()
	if err != nil {
		t.Fatal(err)
	}
	_ = raw.Write(func(descriptor uintptr) bool {
		for err == nil {
			_, err = syscall.Write(int(descriptor), []byte("\n"))
		}
		return true
	})
	return reader, writer
}

func TestABrokerDoesNotDependOnWhoeverReadsItsLog(t *testing.T) {
	t.Parallel()
	for _, readerLeaves := range []bool{false, true} {
		address, web := porttest.Reserve(t), porttest.Reserve(t)
		reader, writer := fullPipe(t)
		if readerLeaves {
			_ = reader.Close()
		}
		broker := newProcess(t, "broker", "--listen", address, "--http", web, "--log-level", "debug", "--lease", "1m")
		broker.command.Stderr = writer
		broker.start()
		runTandem(t, 0, "pub", "--broker", address, "--timeout", "1m", "news", "first")
		for range 520 { // The two kinds of line together are more than the queue holds.
			visit(t, address, "")
			visit(t, address, strings.TrimSuffix(malformedSession, "\x00\x00"))
		}
		runTandem(t, 0, "pub", "--broker", address, "news", "second")
		response, err := http.Get("http://" + web + "/metrics")
		if err != nil {
			t.Fatal(err)
		}
		metrics, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if !regexp.MustCompile(`(?m)^tandem_log_lines_dropped_total [1-9]`).Match(metrics) {
			t.Errorf("no dropped line is counted in\n%s", metrics)
		}
		broker.signal(syscall.SIGTERM)
		broker.expectExit(0)
	}
}
