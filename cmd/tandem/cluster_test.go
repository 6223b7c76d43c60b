package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/tandem/impl/porttest"
)

// placeMembers returns free addresses, bare and as NAME=ADDRESS.
func placeMembers(t testing.TB, names []string) (addresses, pairs []string) {
	for _, name := range names {
		address := porttest.Reserve(t)
		addresses, pairs = append(addresses, address), append(pairs, name+"="+address)
	}
	return addresses, pairs
}

func TestClusterCommands(t *testing.T) {
	t.Parallel()
	dir, names := t.TempDir(), []string{"a", "b", "c"}
	addresses, pairs := placeMembers(t, names)
	members, all := map[string]*process{}, "--broker="+strings.Join(addresses, ",")
	for _, name := range names {
		members[name] = startTandem(t, "broker", "--name", name, "--data", filepath.Join(dir, name), "--cluster", strings.Join(pairs, ","), "--bootstrap")
	}
	var leader string
	for _, member := range members {
		leader = member.awaitStderr(`has a leader" leader=(\w)`)[1]
	}
	runTandem(t, 0, "queue", "create", "jobs", "--bind", "jobs", all)
	runTandem(t, 0, "pub", "jobs", "one", "--confirm", all)
	runTandem(t, 0, "cluster", "add", "d=127.0.0.1:1", all).awaitStdout(`d +tcp://127.0.0.1:1 +expected +no`)
	runTandem(t, 0, "cluster", "remove", "d", all)
	runTandem(t, 2, "cluster", "remove", "d", all).awaitStderr(`no member named "d"`)

	members[leader].signal(os.Kill)
	runTandem(t, 0, "pub", "jobs", "two", "--confirm", all)
	runTandem(t, 0, "cluster", "status", "--json", all).awaitStdout(`"connected": ?false`)

	backup, restored := filepath.Join(dir, "backup"), filepath.Join(dir, "restored")
	runTandem(t, 0, "backup", backup, all)
	runTandem(t, 0, "restore", backup, "--data", restored)
	single := startBroker(t, "--data", restored)
	single.client("sub", "--queue", "jobs", "--count", "2").start().expectExit(0).awaitStdout(`(?s)one.*two`)
	single.client("cluster", "status").start().expectExit(2).awaitStderr("not a member of a cluster")
}

func TestMemberRefusesBadSettings(t *testing.T) {
	t.Parallel()
	for members, want := range map[string]string{
		"a":                           "not NAME=ADDRESS",
		"b=127.0.0.1:1":               "not among the members",
		"a=127.0.0.1:1,a=127.0.0.1:2": "twice",
		"a=127.0.0.1:1,b=127.0.0.1:1": "cannot both",
		"a=0.0.0.0:1":                 "nobody can dial",
	} {
		runTandem(t, 2, "broker", "--name", "a", "--data", t.TempDir(), "--cluster", members).awaitStderr(want)
	}
	runTandem(t, 2, "broker", "--bootstrap").awaitStderr("needs --name, --cluster and --data")
}
