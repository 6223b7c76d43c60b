package main

import (
	"context"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/model/topic"
)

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

func TestAFlagBeatsAVariableWhichBeatsTheFile(t *testing.T) {
	folder := writeFiles(t, "b.yaml", "\ufeffversion: 1\r\nMode: Direct\r\nheartbeat: 250 ms\r\nmax-topics: 1\r\nmax-filters: 1\r\ntls-key: k.pem\r\n")
	t.Setenv("TANDEM_CONFIG", filepath.Join(folder, "b.yaml"))
	t.Setenv("TANDEM_MAX_TOPICS", "2")
	t.Setenv("TANDEM_MAX_FILTERS", "2")
	command := newBrokerCommand()
	if err := command.ParseFlags([]string{"--max-filters", "3"}); err != nil {
		t.Fatal(err)
	}
	if _, err := applySettings(command); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"mode": "direct", "heartbeat": (250 * time.Millisecond).String(), "max-topics": "2", "max-filters": "3",
		"tls-key": filepath.Join(folder, "k.pem"),
	} {
		if got := command.Flag(name).Value.String(); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
}

func TestVersionOneOfTheSettingsStillReads(t *testing.T) {
	t.Setenv("OPS_TOKEN", " from-variable\n")
	t.Setenv("TANDEM_CONFIG", "testdata/settings-v1.yaml")
	file, err := applySettings(newBrokerCommand(), accessSections...)
	if err != nil {
		t.Fatal(err)
	}
	got, err := file.readAccess()
	prices, all := broker.Topics{Allow: []topic.Filter{{Pattern: "prices/#"}}}, broker.AllTopics()
	want := &broker.Access{
		Users: []broker.User{
			{Name: "feed", Tokens: []string{"not-a-real-token"}, Permissions: broker.Permissions{Publish: prices}},
			{Name: "desk", Permissions: broker.Permissions{Subscribe: broker.Topics{
				Allow: []topic.Filter{{Pattern: "#"}, {Dialect: topic.AMQP, Pattern: "orders.*"}, {Pattern: "true"}},
				Deny:  []topic.Filter{{Pattern: "prices/internal/#"}},
			}}},
			{Name: "ops", Tokens: []string{"from-variable"}, Permissions: broker.Permissions{Admin: all}},
		},
		Anonymous: &broker.Permissions{Subscribe: prices},
		XSub:      broker.Topics{Allow: []topic.Filter{{Dialect: topic.Prefix, Pattern: "legacy "}}},
		HTTP:      all,
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestAMistakeInTheSettingsGetsItsPlaceAndAHint(t *testing.T) {
	const user = "users:\n  - name: a\n    token-file: t\n"
	for text, want := range map[string]string{
		"version: 2\nnew-key: 1":                           "b.yaml:1: version: this build reads version 1",
		"mode: direct\nheartbeet: 1s":                      `b.yaml:2: unknown key "heartbeet"; did you mean "heartbeat"?`,
		"max_payload: 1MiB":                                `did you mean "max-payload"?`,
		"heartbeat: 5":                                     "b.yaml:1: heartbeat: ",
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

func TestTokenFilesAsEditorsSaveThem(t *testing.T) {
	for _, text := range []string{"abc", "abc\r\n", "\ufeffabc\n\n", " abc ", "\xff\xfea\x00b\x00c\x00\r\x00\n\x00"} {
		if token, err := readToken(filepath.Join(writeFiles(t, "t", text), "t")); token != "abc" {
			t.Errorf("%q: got %q, %v", text, token, err)
		}
	}
}
