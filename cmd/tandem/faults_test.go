//go:build unix

package main

import (
	"bufio"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// lost adds up the gaps that a subscriber has reported.
func (p *process) lost() (count int) {
	for _, gap := range regexp.MustCompile(`gap: (\d+)`).FindAllStringSubmatch(p.stderr.String(), -1) {
		n, _ := strconv.Atoi(gap[1])
		count += n
	}
	return count
}

func TestAFrozenSubscriberHoldsNobodyUpAndGetsAnExactGap(t *testing.T) {
	const count = 5000
	inEveryMode(t, func(t *testing.T, mode string) {
		b := startBroker(t, "--mode", mode)
		frozen := b.sub("t", "--queue-size", "64KiB", "--stall", "200ms")
		other := b.sub("t", "--count", strconv.Itoa(count+2), "--stall", "2m")
		pub, send := b.feed("t", "--count", strconv.Itoa(count+2), "--timeout", "0")
		send("first")
		frozen.awaitStdout("first")
		frozen.freeze()
		send(strings.Repeat(strings.Repeat("x", 1000)+"\n", count) + "last")
		other.expectExit(0).awaitStderr("^ready.*\n$")

		frozen.signal(syscall.SIGCONT)
		frozen.awaitStdout("last\n")
		pub.expectExit(0)
		frozen.signal(syscall.SIGINT)
		delivered := strings.Count(frozen.expectExit(0).stdout.String(), "\n")
		if lost := frozen.lost(); lost == 0 || delivered+lost != count+2 {
			t.Errorf("%d delivered and %d in gaps, of %d", delivered, lost, count+2)
		}
	})
}

func TestLatestSkipsWhatASlowReaderMissed(t *testing.T) {
	// Each is larger than a pipe, so that sub cannot write ahead of its reader.
	const count, size = 50, 1<<20 + 1
	inEveryMode(t, func(t *testing.T, mode string) {
		b := startBroker(t, "--mode", mode)
		sub, output := b.pipedSub("t", "--overflow", "latest")
		b.pub(0, "", "t", "--size", strconv.Itoa(size), "--count", strconv.Itoa(count))
		if err := output.SetReadDeadline(time.Now().Add(waitLimit)); err != nil {
			t.Fatal(err)
		}
		delivered, lines := 0, bufio.NewReader(output)
		for line := ""; !strings.HasPrefix(line, fmt.Sprintf("t\t%d.", count)); delivered++ {
			var err error
			line, err = lines.ReadString('\n')
			if err != nil {
				sub.fatal("never printed the newest: " + err.Error())
			}
		}
		sub.signal(syscall.SIGINT)
		if lost := sub.expectExit(0).lost(); delivered > 4 || delivered+lost != count {
			t.Errorf("%d delivered and %d in gaps, of %d", delivered, lost, count)
		}
	})
}

func TestEveryoneReregistersWithARestartedBroker(t *testing.T) {
	inEveryMode(t, func(t *testing.T, mode string) {
		flags := []string{"--mode", mode, "--listen", socketAddress(t)}
		b := startBroker(t, flags...)
		sub := b.sub("#")
		pub, send := b.feed("old", "--timeout", "0")
		send("before")
		sub.awaitStdout("before")

		b.kill()
		sub.awaitStderr("waiting for the broker")
		if mode == "direct" {
			send("meanwhile")
			sub.awaitStdout("meanwhile")
		}
		b = startBroker(t, flags...)
		sub.awaitStderr("connected to the broker")
		pub.awaitStderr("connected to the broker")
		late := b.sub("old")
		send("after")
		late.awaitStdout("old\tafter\n")
		sub.awaitStdout("after")
		b.pub(0, "", "new", "hello")
		sub.awaitStdout("^old\tbefore\n(old\tmeanwhile\n)?old\tafter\nnew\thello\n$")
	})
}

func TestAKilledPublishersSuccessorIsANewPublisher(t *testing.T) {
	inEveryMode(t, func(t *testing.T, mode string) {
		b, same := startBroker(t, "--mode", mode, "--heartbeat", "200ms", "--lease", "3s"), socketAddress(t)
		sub := b.sub("t", "--json")
		seen := map[string]bool{}
		for n, address := range []string{same, same, "127.0.0.1:0"} {
			pub, send := b.feed("t", "--listen", address)
			send(strconv.Itoa(n))
			id := sub.awaitStdout(fmt.Sprintf(`"payload":"%d","id":"(\w+)-1"`, n))[1]
			if seen[id] {
				t.Fatalf("two publishers were both %s", id)
			}
			seen[id] = true
			pub.kill()
		}
		for id := range seen {
			sub.awaitStderr("interrupted: " + id)
		}
	})
}

func TestAFailedDialIsShownWithItsCause(t *testing.T) {
	t.Parallel()
	b, wrong := startBroker(t, "--mode", "direct", "--reach", "300ms"), socketAddress(t)
	sub := b.sub("t")
	pub, _ := b.feed("t", "--advertise", wrong)
	sub.awaitStderr("interrupted: .*" + wrong + ".*no such file")
	pub.awaitStderr("interrupted: ")
}

// A frozen broker's sockets stay open and silent, like a cut link's.
func TestSilenceIsNoticedAndMended(t *testing.T) {
	inEveryMode(t, func(t *testing.T, mode string) {
		b := startBroker(t, "--mode", mode, "--heartbeat", "200ms", "--lease", "2s")
		sub := b.sub("t", "--count", "1")
		b.freeze()
		sub.awaitStderr("waiting for the broker")
		b.signal(syscall.SIGCONT)
		sub.awaitStderr("connected to the broker")
		b.pub(0, "", "t", "x")
		sub.expectExit(0).expectStdout("t\tx\n")
	})
}
