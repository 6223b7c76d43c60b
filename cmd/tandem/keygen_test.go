package main

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"example.com/tandem/impl/porttest"
)

func TestKeygenMakesAKeyThatTheBrokerServesAndOverwritesNone(t *testing.T) {
	first, second := porttest.Reserve(t), porttest.Reserve(t)
	folder := writeFiles(t, "plain", "tandem = open sesame\r\n", "b.yaml", `
curve-key-file: broker.key_secret
tap: ["`+first+`", "`+second+`"]
tap-curve-key-file: desk.key
tap-password-file: `+second+`=plain
users: [{name: desk, curve-key-file: [desk.key, .], subscribe: true}]
ports: {tap: {publish: true}}
`)
	name := filepath.Join(folder, "broker")
	public := strings.TrimSpace(runTandem(t, 0, "keygen", name).stdout.String())
	runTandem(t, 0, "keygen", filepath.Join(folder, "desk.key"))
	runTandem(t, statusBadInput, "keygen", name).awaitStderr("exists")
	if info, err := os.Stat(name + ".key_secret"); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the secret's file is %v: %v", info, err)
	}
	const at = "127.0.0.1:0"
	broker := startTandem(t, "broker", "--config", filepath.Join(folder, "b.yaml"), "--listen", at, "--xpub", at, "--grace", "0s")
	broker.awaitStderr(regexp.QuoteMeta(public))
	broker.awaitStderr("ready")
}
