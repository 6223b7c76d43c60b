package main

import (
	"crypto/x509"
	"os"
	"testing"
)

func TestASystemWithNoAuthoritiesTrustsThePublicOnes(t *testing.T) {
	if os.Getenv("TANDEM_TEST_ROOTS") != "" {
		if roots, err := x509.SystemCertPool(); err != nil || roots.Equal(x509.NewCertPool()) {
			t.Fatalf("no authority is trusted: %v", err)
		}
		return
	}
	t.Parallel()
	// A process reads the authorities only once, so the check needs a new one.
	p := newProcess(t, "-test.run", t.Name())
	p.command.Env = append(os.Environ(), "TANDEM_TEST_ROOTS=1", "SSL_CERT_FILE="+os.DevNull, "SSL_CERT_DIR="+t.TempDir())
	p.start().expectExit(0).awaitStdout("PASS")
}
