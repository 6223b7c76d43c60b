package settings

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"example.com/tandem/cmd/tandem/internal/flagvalue"
	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/certtest"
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

// brokerFlags returns a flag of each kind that the broker has.
func brokerFlags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("broker", pflag.ContinueOnError)
	for _, name := range []string{FileFlag, "mode", "listen"} {
		flags.String(name, "", "")
	}
	flags.String("tls-key", "", "a `file`")
	flags.StringSlice("cluster", nil, "")
	flags.Bool("bootstrap", false, "")
	flags.Var(flagvalue.Duration(new(time.Duration), 0), "heartbeat", "")
	flags.Var(flagvalue.Size(new(int), 0), "max-payload", "")
	flags.Var(flagvalue.Count(new(int), 0), "max-topics", "")
	flags.Var(flagvalue.Count(new(int), 0), "max-filters", "")
	return flags
}

func TestAFlagOverridesAVariableWhichOverridesTheFile(t *testing.T) {
	folder := writeFiles(t, "b.yaml", "\ufeffversion: 1\r\nMode: Direct\r\nheartbeat: 250 ms\r\nmax-topics: 1\r\nmax-filters: 1\r\ntls-key: k.pem\r\n")
	t.Setenv("TANDEM_CONFIG", filepath.Join(folder, "b.yaml"))
	t.Setenv("TANDEM_MAX_TOPICS", "2")
	t.Setenv("TANDEM_MAX_FILTERS", "2")
	flags := brokerFlags()
	if err := flags.Parse([]string{"--max-filters", "3"}); err != nil {
		t.Fatal(err)
	}
	if _, err := applySettings(flags, t.Errorf); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"mode": "Direct", "heartbeat": (250 * time.Millisecond).String(), "max-topics": "2", "max-filters": "3",
		"tls-key": filepath.Join(folder, "k.pem"),
	} {
		if got := flags.Lookup(name).Value.String(); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
}

func TestVersionOneOfTheSettingsStillReads(t *testing.T) {
	t.Setenv("OPS_TOKEN", " from-variable\n")
	t.Setenv("TANDEM_CONFIG", "../../testdata/settings-v1.yaml")
	file, err := applySettings(brokerFlags(), t.Errorf)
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

func TestTokenFilesAsEditorsSaveThem(t *testing.T) {
	for _, text := range []string{"abc", "abc\r\n", "\ufeffabc\n\n", " abc ", "\xff\xfea\x00b\x00c\x00\r\x00\n\x00"} {
		if token, err := readToken(filepath.Join(writeFiles(t, "t", text), "t")); token != "abc" {
			t.Errorf("%q: got %q, %v", text, token, err)
		}
	}
}

func TestARenewedCertificateIsPickedUp(t *testing.T) {
	authority := certtest.NewAuthority()
	oldCert, oldKey := certtest.PEM(authority.Issue("broker"))
	newCert, newKey := certtest.PEM(authority.Issue("desk"))
	folder := writeFiles(t, "broker.pem", oldCert, "broker.key", oldKey, "desk.pem", newCert, "desk.key", newKey)
	in := func(name string) string { return filepath.Join(folder, name) }
	pair, err := watchKeyPair(in("broker.pem"), in("broker.key"), t.Logf)
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range [][2]string{{".pem", "broker"}, {".key", "desk"}} {
		renewed := in("broker" + step[0])
		if err := os.Rename(in("desk"+step[0]), renewed); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(renewed, time.Time{}, time.Now().Add(time.Hour)); err != nil {
			t.Fatal(err)
		}
		if got := pair.current().Leaf.Subject.CommonName; got != step[1] {
			t.Fatalf("after the new %s, the certificate is %s's", step[0], got)
		}
	}
}

func TestVariablesTakeListsAndWordsAndWarnOfNearMisses(t *testing.T) {
	t.Setenv("TANDEM_CLUSTER", "a=x:1, b=y:1")
	t.Setenv("TANDEM_BOOTSTRAP", "Yes")
	t.Setenv("TANDEM_TOKN", "x")
	t.Setenv("TANDEM_SOMETHING_ELSE", "x")
	var warnings []string
	flags := brokerFlags()
	_, err := applySettings(flags, func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) })
	if got := fmt.Sprint(flags.Lookup("cluster").Value, flags.Lookup("bootstrap").Value); err != nil || got != "[a=x:1,b=y:1] true" {
		t.Errorf("got %s, %v", got, err)
	}
	if len(warnings) != 1 || !strings.Contains(warnings[0], "did you mean TANDEM_TOKEN?") {
		t.Errorf("the warnings are %q", warnings)
	}
}

func TestAMemberListensAtItsOwnAddressAndAllShareOneToken(t *testing.T) {
	t.Setenv(TokenVariable, "shared")
	config := broker.Config{Listen: broker.DefaultAddress, Data: "data"}
	b := Broker{Cluster: broker.Cluster{Name: "b"}, Members: []string{"a=x:1", " b = y:2"}}
	if err := b.Complete(brokerFlags(), &config, t.Errorf); err != nil {
		t.Fatal(err)
	}
	if config.Listen != "y:2" || len(config.Cluster.Members) != 2 || config.Access.Users[0].Tokens[0] != "shared" {
		t.Errorf("got %+v", config)
	}
	b.Members = append(b.Members, "a=z:3")
	if err := b.Complete(brokerFlags(), &config, t.Errorf); err == nil || !strings.Contains(err.Error(), `names "a" twice`) {
		t.Errorf("got %v", err)
	}
}
