package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/tandem/impl/certtest"
)

// securedSite is a folder of certificates, tokens and settings.
type securedSite struct {
	t      *testing.T
	folder string
}

func newSecuredSite(t *testing.T, settings string) securedSite {
	authority := certtest.NewAuthority()
	root, _ := certtest.PEM(authority.Certificate)
	files := []string{"ca.pem", root, "broker.yaml", settings, "feed.token", "feed-secret\n"}
	for _, name := range []string{"broker", "desk"} {
		cert, key := certtest.PEM(authority.Issue(name))
		files = append(files, name+".pem", cert, name+".key", key)
	}
	return securedSite{t, writeFiles(t, files...)}
}

// start runs a command line, in which leading words with = are variables.
func (s securedSite) start(line string) *process {
	s.t.Helper()
	words := strings.Fields(line)
	first := 0
	for strings.Contains(words[first], "=") {
		first++
	}
	p := newProcess(s.t, words[first:]...)
	p.command.Dir, p.command.Env = s.folder, append(p.command.Env, words[:first]...)
	return p.start()
}

func (s securedSite) startBroker(line string) (p *process, variable string) {
	s.t.Helper()
	p = s.start(line + " --listen 127.0.0.1:0 --grace 0s")
	return p, "TANDEM_BROKER=" + p.awaitStderr(`ready: \w+ mode at (\S+)`)[1] + " "
}

func TestTokensAndMutualTLSFromTheCommandLine(t *testing.T) {
	s := newSecuredSite(t, `
tls-cert: broker.pem
tls-key: broker.key
tls-client-ca: ca.pem
users:
  - {name: feed, token-file: feed.token, publish: true}
  - {name: desk, certificate: true, subscribe: prices/#}
`)
	for _, mode := range []string{"routing", "direct"} {
		server, at := s.startBroker("TANDEM_MODE=" + mode + " broker --config broker.yaml")
		secure := at + "TANDEM_TLS_CA=ca.pem TANDEM_TLS_CERT=desk.pem TANDEM_TLS_KEY=desk.key "
		sub := s.start(secure + "sub # --count 1 --json")
		sub.awaitStderr("ready")
		s.start(secure + "pub orders/1 hidden --token-file feed.token").expectExit(0)
		s.start(secure + "TANDEM_TOKEN=feed-secret pub prices/eur 1.08").expectExit(0)
		sub.expectExit(0).awaitStdout(`prices/eur.*"sender":"feed"`)

		s.start(secure + "pub prices/eur 0").expectExit(1).awaitStderr("user desk may not publish")
		s.start(secure + "TANDEM_TOKEN=wrong-secret sub #").expectExit(1).awaitStderr("does not know this token")
		s.start(at + "sub #").expectExit(1).awaitStderr("requires TLS")
		server.awaitStderr("does not know this token")
		if strings.Contains(server.stderr.String(), "-secret") {
			t.Fatalf("a token was logged:\n%s", &server.stderr)
		}
	}
}

func TestOneSharedTokenAndAMisspelledVariable(t *testing.T) {
	s := newSecuredSite(t, "")
	server, at := s.startBroker("TANDEM_TOKEN=feed-secret TANDEM_TLS_CRT=x broker")
	server.awaitStderr("TANDEM_TLS_CRT is not a setting; did you mean TANDEM_TLS_C")
	s.start(at + "pub t x --token-file feed.token").expectExit(0)
	s.start(at + "pub t x").expectExit(1).awaitStderr("requires a token")
}

// writeFiles puts files, given as names and texts in turn, in a new folder.
func writeFiles(t *testing.T, namesAndTexts ...string) (folder string) {
	t.Helper()
	folder = t.TempDir()
	for i := 0; i < len(namesAndTexts); i += 2 {
		if err := os.WriteFile(filepath.Join(folder, namesAndTexts[i]), []byte(namesAndTexts[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}
