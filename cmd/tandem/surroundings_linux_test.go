package main

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"example.com/tandem/impl/client"
	"example.com/tandem/impl/porttest"
)

// awaitThat polls until done, and shows the process's output if that never comes.
func (p *process) awaitThat(what string, done func() bool) {
	p.t.Helper()
	poll := time.NewTicker(20 * time.Millisecond)
	defer poll.Stop()
	for began := time.Now(); !done(); <-poll.C {
		if time.Since(began) > waitLimit {
			p.fatal("never " + what)
		}
	}
}

// awaitHealth waits until /healthz, at an address from porttest, has a status and holds a text.
func (p *process) awaitHealth(address string, status int, text string) {
	p.t.Helper()
	request, err := http.NewRequestWithContext(p.t.Context(), http.MethodGet, "http://"+strings.TrimPrefix(address, "tcp://")+"/healthz", nil)
	if err != nil {
		p.t.Fatal(err)
	}
	p.awaitThat(fmt.Sprintf("answered /healthz with %d and %q", status, text), func() bool {
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return false
		}
		body, err := io.ReadAll(response.Body)
		return errors.Join(err, response.Body.Close()) == nil && response.StatusCode == status && strings.Contains(string(body), text)
	})
}

// freezableDisk returns a directory on a new ext4 file system.
func freezableDisk(t *testing.T) string {
	image, dir := filepath.Join(t.TempDir(), "image"), t.TempDir()
	const script = `truncate -s 64M "$0" && mkfs.ext4 -q "$0" && mount -o loop "$0" "$1"`
	if output, err := exec.CommandContext(t.Context(), "sh", "-c", script, image, dir).CombinedOutput(); err != nil {
		t.Skipf("a file system that can be frozen needs root, mkfs.ext4 and a loop device: %v: %s", err, output)
	}
	t.Cleanup(func() {
		if err := syscall.Unmount(dir, syscall.MNT_DETACH); err != nil {
			t.Error(err)
		}
	})
	return dir
}

// freeze stops all writes to a freezableDisk until thaw. A shell does both, so that the disk
// is thawed even if the test's process is killed.
func freeze(t *testing.T, disk string) (thaw func()) {
	shell := exec.Command("sh", "-c", `trap '' INT TERM HUP PIPE; fsfreeze -f "$0" || exit; echo frozen; read -r _; fsfreeze -u "$0"`, disk)
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	in, inErr := shell.StdinPipe()
	out, outErr := shell.StdoutPipe()
	if err := errors.Join(inErr, outErr, shell.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = shell.Wait() }) // A disk that stays frozen fails the test by itself.
	thaw = func() { _ = in.Close() }
	t.Cleanup(thaw)
	if _, err := bufio.NewReader(out).ReadString('\n'); err != nil {
		t.Fatalf("fsfreeze failed: %v", err)
	}
	return thaw
}

func TestALeaderOnAFrozenDiskGivesWayAndReturns(t *testing.T) {
	t.Parallel()
	names := []string{"a", "b", "c"}
	addresses, pairs := placeMembers(t, names)
	all := "--broker=" + strings.Join(addresses, ",")
	members, disks, ports := map[string]*process{}, map[string]string{}, map[string]string{}
	for _, name := range names {
		disks[name], ports[name] = freezableDisk(t), porttest.Reserve(t)
	}
	for _, name := range names {
		members[name] = startTandem(t, "broker", "--name", name, "--data", disks[name], "--http", ports[name], "--cluster", strings.Join(pairs, ","), "--bootstrap")
	}
	leader := members["a"].awaitStderr(`has a leader" leader=(\w)`)[1]
	runTandem(t, 0, "queue", "create", "jobs", "--bind", "jobs", all, "--timeout", "1m")

	thaw := freeze(t, disks[leader])
	runTandem(t, 0, "pub", "jobs", "one", "--confirm", all, "--timeout", "1m")
	members[leader].awaitHealth(ports[leader], http.StatusServiceUnavailable, "the disk has not answered for 5s")
	members[leader].awaitStderr("the disk is stuck")
	thaw()
	members[leader].awaitHealth(ports[leader], http.StatusOK, "ok")
	runTandem(t, 0, "sub", "--queue", "jobs", "--count", "1", all, "--timeout", "1m").expectStdout("jobs\tone\n")
}

// watchedBroker is a single broker with the queue "q" on the topic "t".
type watchedBroker struct {
	brokerProcess
	http string
}

func startWatchedBroker(t *testing.T, dir string) watchedBroker {
	port := porttest.Reserve(t)
	return watchedBroker{startBroker(t, "--data", dir, "--http", port), port}
}

func startWatchedQueue(t *testing.T, dir string) watchedBroker {
	b := startWatchedBroker(t, dir)
	b.run(0, "queue", "create", "q", "--bind", "t")
	return b
}

func TestARecordingOnAFrozenDiskStopsAndTheBrokerGoesOn(t *testing.T) {
	t.Parallel()
	disk := freezableDisk(t)
	b := startBroker(t, "--record", filepath.Join(disk, "recording"))
	thaw := freeze(t, disk)
	publisher := b.connect()
	for range 400 { // Each is a write of its own.
		if err := errors.Join(publisher.Publish(t.Context(), "bulk", make([]byte, 1<<16)), publisher.Flush(t.Context())); err != nil {
			t.Fatal(err)
		}
	}
	b.awaitStderr("the recording has stopped.*its disk does not answer")
	subscriber := b.sub("t", "--count", "1")
	b.pub(0, "", "t", "after")
	subscriber.expectExit(0).expectStdout("t\tafter\n")
	thaw()
}

func TestAnIdleBrokerOnAFrozenDiskSaysSo(t *testing.T) {
	t.Parallel()
	disk := freezableDisk(t)
	b := startWatchedQueue(t, disk)
	thaw := freeze(t, disk)
	b.awaitHealth(b.http, http.StatusServiceUnavailable, "the disk has not answered")
	b.pub(statusFailed, "", "t", "refused", "--confirm").awaitStderr("the disk has not answered")
	thaw()
	b.awaitHealth(b.http, http.StatusOK, "ok")
	b.pub(0, "", "t", "stored", "--confirm")
}

func TestABrokerRecoversFromAMomentWithoutDescriptors(t *testing.T) {
	t.Parallel()
	b := startWatchedQueue(t, t.TempDir())
	c, pid := b.connect(), b.command.Process.Pid
	var limit unix.Rlimit
	if err := errors.Join(unix.Prlimit(pid, unix.RLIMIT_NOFILE, nil, &limit), unix.Prlimit(pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Max: limit.Max}, nil)); err != nil {
		t.Fatal(err)
	}
	// A message of this size makes the database begin a new log.
	sent, err := c.PublishAsync(t.Context(), client.Message{Topic: "t", Payload: make([]byte, 5<<20)})
	if err != nil {
		t.Fatal(err)
	}
	b.awaitStderr("suspended.*too many open files")
	if err := unix.Prlimit(pid, unix.RLIMIT_NOFILE, &limit, nil); err != nil {
		t.Fatal(err)
	}
	if _, err := sent.Wait(t.Context()); err != nil || b.backlog("q") != 1 || strings.Contains(b.stderr.String(), "damaged") {
		b.fatal(fmt.Sprint("did not store the message once, in a sound directory: ", err))
	}
	b.awaitHealth(b.http, http.StatusOK, "ok")
}

func TestABrokerConfirmsNothingOnceItsDirectoryIsRemoved(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "data")
	b := startWatchedQueue(t, dir)
	b.awaitThat("let its directory go", func() bool { return os.RemoveAll(dir) == nil })
	b.pub(statusFailed, "", "t", "lost", "--confirm", "--timeout", "1s").expectStdout("")
	b.awaitHealth(b.http, http.StatusServiceUnavailable, "has been removed")
	b.pub(statusFailed, "", "t", "lost", "--confirm").awaitStderr("has been removed")
	if _, err := os.Stat(dir); err == nil {
		t.Error("the directory was made again")
	}
}

// takeLastBytes fills a smallDisk with another program's file, and returns its path.
func takeLastBytes(t *testing.T, disk string) string {
	other := filepath.Join(disk, "other")
	if err := os.WriteFile(other, make([]byte, 16<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	return other
}

// fill confirms random messages on each topic in turn until one is refused, and returns how many each got.
func (b watchedBroker) fill(size int, topics ...string) map[string]int {
	c, stored, payload := b.connect(), map[string]int{}, make([]byte, size)
	for n := 0; ; n++ {
		_, _ = rand.Read(payload)
		topic := topics[n%len(topics)]
		if _, err := c.PublishConfirmed(b.t.Context(), client.Message{Topic: topic, Payload: payload}); errors.Is(err, client.ErrDiskFull) {
			return stored
		} else if err != nil {
			b.fatal("refused a publish with: " + err.Error())
		}
		stored[topic]++
	}
}

func (b watchedBroker) awaitRoom() {
	c := b.connect()
	b.awaitThat("had room again", func() bool {
		_, err := c.PublishConfirmed(b.t.Context(), client.Message{Topic: "t", Payload: make([]byte, 256<<10)})
		return err == nil
	})
}

func (b watchedBroker) kill() {
	b.signal(os.Kill)
	b.expectExit(-1)
}

// Every table holds messages of both queues, so none can be dropped whole.
func TestAFullDiskRecoversWhenOneOfTwoQueuesIsDrained(t *testing.T) {
	t.Parallel()
	for _, size := range []int{8 << 10, 40 << 10} {
		b := startWatchedQueue(t, filepath.Join(smallDisk(t, 16), "data"))
		b.run(0, "queue", "create", "kept", "--bind", "u")
		stored := b.fill(size, "t", "u")
		b.run(0, "sub", "--queue", "q", "--count", strconv.Itoa(stored["t"]))
		b.awaitRoom()
		b.run(0, "sub", "--queue", "kept", "--count", strconv.Itoa(stored["u"]))
	}
}

func TestABrokerStartsAndIsDrainedOnADiskWithNoBytesLeft(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t, 16)
	dir := filepath.Join(disk, "data")
	b := startWatchedQueue(t, dir)
	stored := b.fill(32<<10, "t")
	b.kill()
	takeLastBytes(t, disk)
	b = startWatchedBroker(t, dir)
	b.run(0, "sub", "--queue", "q", "--count", strconv.Itoa(stored["t"]))
	b.awaitRoom()
}

func TestABrokerThatHasNothingToGiveUpSaysWhatItNeeds(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t, 16)
	dir := filepath.Join(disk, "data")
	b := startWatchedQueue(t, dir)
	b.pub(0, "", "t", "kept", "--confirm")
	b.kill()
	if err := errors.Join(os.Remove(filepath.Join(dir, "BALLAST")), os.Remove(filepath.Join(dir, "RESERVE"))); err != nil {
		t.Fatal(err)
	}
	other := takeLastBytes(t, disk)
	b = startWatchedBroker(t, dir)
	b.awaitHealth(b.http, http.StatusServiceUnavailable, "MiB there, and the broker goes on by itself")
	b.pub(0, "", "live", "messages flow")
	if err := os.Remove(other); err != nil {
		t.Fatal(err)
	}
	b.awaitHealth(b.http, http.StatusOK, "ok")
	b.run(0, "sub", "--queue", "q", "--count", "1").expectStdout("t\tkept\n")
}

// listing returns the size and the time of the last change of all that is in a directory.
func listing(t *testing.T, dir string) map[string]string {
	found := map[string]string{}
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		var stat syscall.Stat_t
		err = errors.Join(err, syscall.Lstat(path, &stat))
		found[path] = fmt.Sprint(stat.Size, stat.Ctim)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func TestBackupOnlyReadsAndAFailedRestoreLeavesNothing(t *testing.T) {
	t.Parallel()
	dir, parent, backup := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "backup")
	b := startWatchedQueue(t, dir)
	b.pub(0, "", "t", "kept", "--confirm")
	b.kill()
	if err := os.Remove(filepath.Join(dir, "LOCK")); err != nil {
		t.Fatal(err)
	}
	before := listing(t, dir)
	runTandem(t, 0, "backup", backup, "--data", dir)
	runTandem(t, 2, "restore", backup, "--data", dir).awaitStderr("already holds data")
	if after := listing(t, dir); !maps.Equal(before, after) {
		t.Errorf("the directory had %v, and now has %v", before, after)
	}

	whole, err := os.ReadFile(backup)
	if err != nil {
		t.Fatal(err)
	}
	cut, target := string(whole[:len(whole)-1]), filepath.Join(parent, "new", "data")
	for _, into := range []string{target, parent} {
		runTandem(t, 2, "restore", fileWith(t, "cut", cut), "--data", into).awaitStderr("cut short")
	}
	waiting := newProcess(t, "restore", "-", "--data", target)
	waiting.input()
	waiting.start().awaitThat("began", func() bool { return fileExists(filepath.Join(target, "FORMAT")) })
	waiting.signal(syscall.SIGTERM)
	<-waiting.exited
	if left := listing(t, parent); len(left) > 1 {
		t.Errorf("failed restores left %v", left)
	}
	runTandem(t, 0, "restore", backup, "--data", target)
	startBroker(t, "--data", target).run(0, "sub", "--queue", "q", "--count", "1").expectStdout("t\tkept\n")
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
