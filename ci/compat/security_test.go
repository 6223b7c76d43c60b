//go:build compat

package compat

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"testing"
	"time"
)

const usersSettings = `version: 1
users:
  - name: pricing
    token-file: %q
    publish: prices/#
  - name: desk
    token-file: %q
    subscribe: {allow: prices/#, deny: prices/internal}
  - name: ops
    token-file: %q
    publish: true
    subscribe: true
    admin: true
`

func TestLoginsAndPermissionsHoldAcrossBuilds(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		tokens := map[string]string{}
		for _, user := range []string{"pricing", "desk", "ops", "stranger"} {
			tokens[user] = writeFile(t, "token", rand.Text())
		}
		settings := writeFile(t, "broker.yaml", fmt.Sprintf(usersSettings, tokens["pricing"], tokens["desk"], tokens["ops"]))
		certificate, key := selfSignedCertificate(t)
		b := startBroker(t, p.broker, p.mode, "--config", settings, "--tls-cert", certificate, "--tls-key", key)
		login := func(user string, of *build) client {
			return b.client(of, "--tls-ca", certificate, "--token-file", tokens[user])
		}

		login("stranger", p.other).start("pub", "prices/eur", "1").fails("permission denied")
		login("desk", p.other).start("pub", "prices/eur", "1").fails("permission denied")
		login("pricing", p.other).start("sub", "prices/#").fails("permission denied")

		// Outside routing mode these messages cross secured links between the
		// builds. In overlay mode ops is on the ring, and the other users are not.
		for _, roles := range [][2]*build{{p.broker, p.other}, {p.other, p.broker}} {
			from, to := roles[0], roles[1]
			desk, ops := login("desk", to).subscribe("prices/#", 1), login("ops", to).subscribe("prices/#", 2)
			login("ops", from).run("pub", "prices/internal", "secret")
			ops.waitUntil("a message", func() bool { return len(ops.stdout.lines()) > 0 })
			login("pricing", from).run("pub", "prices/eur", "1.0842")

			const public = `{"topic": "prices/eur", "payload": "1.0842", "sender": "pricing"}`
			expectJSON(t, "the desk's only message", desk.succeeds()[0], public)
			lines := ops.succeeds()
			expectJSON(t, "the first message of ops", lines[0], `{"topic": "prices/internal", "payload": "secret", "sender": "ops"}`)
			expectJSON(t, "the second message of ops", lines[1], public)
		}
	})
}

// selfSignedCertificate returns the paths of a certificate for loopback and its key.
func selfSignedCertificate(t *testing.T) (certificate, key string) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificateBytes, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	keyBytes, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		t.Fatal(err)
	}
	write := func(kind string, data []byte) string {
		return writeFile(t, "broker.pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: data})))
	}
	return write("CERTIFICATE", certificateBytes), write("PRIVATE KEY", keyBytes)
}
