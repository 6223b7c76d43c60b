//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"example.com/tandem/impl/certtest"
)

// replace changes a file in one step, as an editor or a secret store would.
func (s securedSite) replace(name, text string) {
	s.t.Helper()
	path := filepath.Join(s.folder, name)
	if err := os.WriteFile(path+".new", []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
	if err := os.Rename(path+".new", path); err != nil {
		s.t.Fatal(err)
	}
}

// reload gives a broker new settings, and waits until they are in force.
func (s securedSite) reload(server *process, settings string) {
	s.t.Helper()
	const done = "settings reloaded"
	before := strings.Count(server.stderr.String(), done)
	s.replace("broker.yaml", settings)
	server.signal(syscall.SIGHUP)
	server.awaitStderr(fmt.Sprintf("(?s)(%s.*){%d}", done, before+1))
}

func TestSIGHUPEndsWithdrawnRightsAndNothingElse(t *testing.T) {
	const settings = `
users:
  - {name: feed, token-file: [feed.token%s], publish: true, subscribe: true, admin: true}
  - {name: desk, token-file: desk.token, subscribe: [%s]}
`
	for _, mode := range []string{"routing", "direct", "overlay"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			s := newSecuredSite(t, fmt.Sprintf(settings, ", old.token", "prices/#, news/#"))
			s.replace("desk.token", "desk-secret")
			s.replace("old.token", "old-secret")
			server, at := s.startBroker("broker --config broker.yaml --data data --record tape --lease 30s --mode " + mode)
			feed, desk := at+"TANDEM_TOKEN=feed-secret ", at+"TANDEM_TOKEN=desk-secret "
			s.start(feed + "queue create jobs --bind prices/#").expectExit(0)
			prices, jobs := s.start(desk+"sub prices/#"), s.start(desk+"sub --queue jobs")
			wide, old, bystander := s.start(desk+"sub # --count 1"), s.start(at+"TANDEM_TOKEN=old-secret sub #"), s.start(feed+"sub # --count 2")
			for _, p := range []*process{prices, jobs, wide, old, bystander} {
				p.awaitStderr("ready")
			}

			s.reload(server, fmt.Sprintf(settings, "", "news/#"))
			prices.expectExit(1).awaitStderr(`user desk may not subscribe to "prices/#"`)
			jobs.expectExit(1).awaitStderr(`user desk may not read all of "prices/#"`)
			old.expectExit(1).awaitStderr("no longer accepts this credential for user feed")
			s.start(feed + "pub prices/eur 1.08").expectExit(0)
			s.start(feed + "pub news/a headline").expectExit(0)
			wide.expectExit(0).awaitStdout("headline")
			bystander.expectExit(0).awaitStdout(`(?s)1\.08.*headline`)
			if text := bystander.stderr.String() + server.stderr.String(); strings.Contains(text, "interrupted") || strings.Contains(text, "restart") {
				t.Errorf("the reload disturbed more than it should have:\n%s", text)
			}

			server.signal(syscall.SIGTERM)
			server.expectExit(0)
			s.start("replay tape --html tape.html").expectExit(0).awaitStdout("SAME")
		})
	}
}

func TestABadReloadChangesNothingAndSaysWhy(t *testing.T) {
	t.Parallel()
	const settings = "users:\n  - {name: feed, token-file: feed.token, publish: true}\n"
	s := newSecuredSite(t, settings)
	server, at := s.startBroker("broker --config broker.yaml --max-filters 9")
	for bad, why := range map[string]string{
		settings + "max-paylod: 1MiB\n":                          `broker.yaml:3.*max-paylod`,
		strings.Replace(settings, "feed.token", "gone.token", 1): `gone.token`,
		"version: 1\n": "would let everybody do everything",
	} {
		s.replace("broker.yaml", bad)
		server.signal(syscall.SIGHUP)
		server.awaitStderr("the old settings stay in force.*" + why)
	}
	s.start(at + "pub t x --token-file feed.token").expectExit(0)
	s.start(at + "pub t x").expectExit(1).awaitStderr("requires a token")

	s.reload(server, settings+"max-payload: 1MiB\nheartbeat: 2s\nmax-filters: 5\nmax-clients: 70\n")
	server.awaitStderr(`need a restart.*settings="heartbeat, max-payload"`)
}

func TestSIGHUPGivesAnOpenBrokerItsFirstRules(t *testing.T) {
	t.Parallel()
	s := newSecuredSite(t, "mode: direct\n")
	server, at := s.startBroker("broker --config broker.yaml")
	stranger := s.start(at + "sub #")
	stranger.awaitStderr("ready")
	s.reload(server, "mode: direct\ntoken-file: feed.token\n")
	stranger.expectExit(1).awaitStderr("no longer takes anonymous clients")
	sub := s.start(at + "sub # --count 1 --token-file feed.token")
	sub.awaitStderr("ready")
	s.start(at + "pub t secured --token-file feed.token").expectExit(0)
	sub.expectExit(0).awaitStdout("secured")
}

func TestAUsersConnectionsAreLimitedAndTheLimitReloads(t *testing.T) {
	t.Parallel()
	const settings = `
max-user-connections: 1
users:
  - {name: feed, token-file: feed.token, publish: true, subscribe: true, limits: {%s}}
  - {name: desk, token-env: DESK, publish: true}
`
	s := newSecuredSite(t, fmt.Sprintf(settings, "queues: 5, stored-bytes: 1GiB"))
	server, at := s.startBroker("DESK=desk-secret broker --config broker.yaml --lease 30s")
	s.start(at + "sub # --token-file feed.token").awaitStderr("ready")
	s.start(at + "pub t x --token-file feed.token").expectExit(2).awaitStderr("user feed has its limit of 1 connections")
	s.start(at + "TANDEM_TOKEN=desk-secret pub t x").expectExit(0)
	s.reload(server, fmt.Sprintf(settings, "connections: unlimited"))
	s.start(at + "pub t x --token-file feed.token").expectExit(0)
}

func TestTheFileOfAuthoritiesIsFollowedWithNoSignal(t *testing.T) {
	t.Parallel()
	s := newSecuredSite(t, "")
	trusted, err := os.ReadFile(filepath.Join(s.folder, "ca.pem"))
	if err != nil {
		t.Fatal(err)
	}
	other, _ := certtest.PEM(certtest.NewAuthority().Certificate)
	s.replace("clients.pem", other)
	server, at := s.startBroker("broker --tls-cert broker.pem --tls-key broker.key --tls-client-ca clients.pem")
	publish := at + "pub t x --tls-ca ca.pem --tls-cert desk.pem --tls-key desk.key"
	s.start(publish).expectExit(1)
	s.replace("clients.pem", "not a certificate")
	server.awaitStderr("keeping the old TLS authorities")
	s.replace("clients.pem", string(trusted))
	server.awaitStderr("TLS authorities reloaded")
	s.start(publish).expectExit(0)
}
