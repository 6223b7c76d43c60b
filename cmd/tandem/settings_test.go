package main

import (
	"context"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestAMistakeInTheSettingsGetsItsPlaceAndAHint(t *testing.T) {
	const user = "users:\n  - name: a\n    token-file: t\n"
	for text, want := range map[string]string{
		"version: 2\nnew-key: 1":                                     "b.yaml:1: version: this build reads version 1",
		"mode: direct\nheartbeet: 1s":                                `b.yaml:2: unknown key "heartbeet"; did you mean "heartbeat"?`,
		"max_payload: 1MiB":                                          `did you mean "max-payload"?`,
		"mode: direct\ncongestion: warp":                             `b.yaml:2: congestion: invalid congestion control "warp"`,
		"curve-key-file: t":                                          "b.yaml:1: curve-key-file: reading a CURVE key",
		"curve-key-file: 'hunter2%)wK0E.X)V>+}o?pNmC{O&4W4b!Ni{Lh6'": "looks like a key itself",
		"stock-mechanisms: ['null', curve]":                          `b.yaml:1: stock-mechanisms[2]: invalid: the mechanism "curve" needs a secret key`,
		"stock-mechanisms: gssapi":                                   "use null, plain or curve",
		"tap-password-file: t":                                       "must hold one line, NAME=PASSWORD",
		"users: [{name: a, curve-key: a.key}]":                       "a file goes under curve-key-file",
		"users: [{name: a, curve-key: 'rq:rM>}U?@Lns47E1%kR.o@n%FcmmsL/@{H8]yf7'}]": "the broker has none of its own",
		"heartbeat: 5": "b.yaml:1: heartbeat: ",
		"mode: direct\nlisten: udp://127.0.0.1:0":          "b.yaml:2: listen: ",
		"heartbeat: 1s\nlease: 1s":                         "b.yaml:2: lease: ",
		"tls-cert: none.pem\ntls-key: t":                   "b.yaml:1: tls-cert: reading the certificate",
		"users:":                                           "b.yaml:1: users: is empty",
		"users: [{name: a}]":                               "users[1]: has no way to log in",
		"users: [{name: a, token: hunter2}]":               "secrets do not go in this file",
		"users: [{name: a, token-env: hunter2}]":           "users[1].token-env: the variable",
		"users: [{name: a, token-file: b.yaml}]":           "must hold one token",
		"users: [{name: a, certificate: true}]":            "takes no client certificates",
		"ports: {http: {admin: true}}":                     "let no client in",
		"anonymous: {}\nports: {xpub: {publish: a}}":       `ports.xpub: unknown key "publish"`,
		user + "  - {name: b, token-file: t}":              `users "a" and "b" have the same token`,
		user + "    publish: a/#/b":                        "b.yaml:4: users[1].publish: ",
		user + "    publish: a, b":                         "write a list as [a, b]",
		user + "    publish: {deny: a}":                    "users[1].publish.allow: is missing",
		user + "    publish: {allow: true, deny: a/*}":     "wildcards as + and #",
		user + "    admin:\n      allow: a\n      deny: #": "b.yaml:6: users[1].admin.deny: has no value",
	} {
		path := filepath.Join(writeFiles(t, "b.yaml", text, "t", "hunter2"), "b.yaml")
		root := newRootCommand()
		var stderr strings.Builder
		root.SetErr(&stderr)
		root.SetArgs([]string{"broker", "--config", path, "--grace", "0s"})
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second) // ends a broker that wrongly starts
		status := execute(ctx, root)
		cancel()
		if said := stderr.String(); status != statusBadInput || !strings.Contains(said, want) || strings.Contains(said, "hunter2") {
			t.Errorf("%q: status %d and %q, want %q", text, status, said, want)
		}
	}
}

// The stored file has a user with a certificate and no TLS. The broker finds that
// only after it has accepted every key.
func TestTheBrokerHasEveryKeyOfTheStoredSettings(t *testing.T) {
	t.Setenv("OPS_TOKEN", "from-variable")
	runTandem(t, statusBadInput, "broker", "--config", "testdata/settings-v1.yaml").awaitStderr("takes no client certificates")
}
