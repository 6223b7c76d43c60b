package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"testing"

	"example.com/tandem/impl/client"
)

func (p *process) expectStdout(want string) {
	p.t.Helper()
	if p.stdout.String() != want {
		p.fatal("did not print " + strconv.Quote(want[:min(len(want), 200)]))
	}
}

func TestAMillionLinesArriveWholeAndInOrder(t *testing.T) {
	var input, want strings.Builder
	for n := range 1_000_000 {
		line := strconv.Itoa(n) + "\n"
		input.WriteString(line)
		want.WriteString("n\t" + line)
	}
	inEveryMode(t, func(t *testing.T, mode string) {
		b := startBroker(t, "--mode", mode)
		sub := b.sub("n", "--count", "1000000", "--stall", "2m")
		b.pub(0, input.String(), "n")
		sub.expectExit(0).expectStdout(want.String())
	})
}

func TestPubReadsLinesAsTheyCome(t *testing.T) {
	longest := strings.Repeat("x", 16<<20)
	inEveryMode(t, func(t *testing.T, mode string) {
		b := startBroker(t, "--mode", mode)
		sub := b.sub("t", "--count", "5", "--stall", "2m")
		pub := b.pub(statusBadInput, "crlf\r\n\n"+longest+"\r\n"+longest+"y\n\x1b\ra\xff\nunterminated", "t")
		pub.awaitStderr("line 4 is over the broker's payload limit of 16MiB")
		sub.expectExit(0).expectStdout("t\tcrlf\nt\t\nt\t" + longest + "\nt\t\x1b\ra\xff\nt\tunterminated\n")
	})
}

func TestEachOneShotPublisherIsHeardAtOnce(t *testing.T) {
	inEveryMode(t, func(t *testing.T, mode string) {
		b := startBroker(t, "--mode", mode)
		exact, overlapping := b.sub("tx"), b.sub("#", "tx")
		var wantExact, wantAll string
		for n := range 5 {
			payload := strconv.Itoa(n)
			for _, topic := range []string{"tx_raw", "tx"} {
				b.pub(0, "", topic, payload)
				wantAll += topic + "\t" + payload + "\n"
				overlapping.awaitStdout("^" + wantAll + "$")
			}
			wantExact += "tx\t" + payload + "\n"
			exact.awaitStdout("^" + wantExact + "$")
		}
		for _, sub := range []*process{exact, overlapping} {
			sub.awaitStderr("^ready.*\n$")
		}
	})
}

func TestPubCountsAndSizes(t *testing.T) {
	b := startBroker(t)
	sub := b.sub("--dialect", "amqp", "a.*", "--count", "7")
	b.pub(0, "", "a.b", "hi", "--count", "2", "--rate", "1k/s")
	b.pub(0, "", "a.b", "--size", "3", "--count", "2")
	b.pub(0, "one\ntwo\n", "a.b", "--count", "1")
	b.pub(0, "", "a.b")
	b.pub(0, "", "a.b", "--size", "0")
	b.pub(statusBadInput, "", "a.b", "--size", "17MiB").awaitStderr("payload limit of 16MiB")
	b.pub(0, "", "--", "a.b", "-3")
	sub.expectExit(0).expectStdout("a.b\thi\na.b\thi\na.b\t1..\na.b\t2..\na.b\tone\na.b\t\na.b\t-3\n")
}

func TestClientsRefuseBadInputWithNoBroker(t *testing.T) {
	for line, cause := range map[string]string{
		"pub a/+ x":               "invalid topic",
		"pub a x --size 1":        "not both",
		"pub a x --count -1":      "count",
		"pub a x --advertise no":  "address",
		"sub a/#/b":               "last level",
		"sub a --overflow newest": "block, drop, latest",
	} {
		args := append(strings.Fields(line), "--broker", "ipc://absent")
		runTandem(t, statusBadInput, args...).awaitStderr(cause)
	}
}

func TestJSONKeepsBinaryPayloadsWhole(t *testing.T) {
	b := startBroker(t)
	sub := b.sub("t", "--json", "--count", "3")
	b.pub(0, "<é>\"\n\n\x00\xff\n", "t")
	decoder := json.NewDecoder(strings.NewReader(sub.expectExit(0).stdout.String()))
	for _, want := range [][2]string{{"payload", `<é>"`}, {"payload", ""}, {"payload_base64", "AP8="}} {
		var got map[string]string
		err := decoder.Decode(&got)
		if value, present := got[want[0]]; err != nil || !present || value != want[1] || got["topic"] != "t" || len(got) != 4 {
			t.Errorf("got %q, %v; want %q beside topic, id and time", got, err, want)
		}
	}
}

func TestATerminalGetsNoControlCharacters(t *testing.T) {
	var out bytes.Buffer
	printer := newMessagePrinter(&out, false)
	printer.terminal = true
	message := &client.Message{Topic: "a\tb", Payload: []byte("\x1b[2J\n\x7f\u009b")}
	err := printer.print(message)
	printer.json = newJSONEncoder(printer.out, true)
	if err := errors.Join(err, printer.print(message), printer.flush()); err != nil {
		t.Fatal(err)
	}
	want := `a\tb` + "\t" + `\x1b[2J\n\x7f\u009b` + "\n" + `{"topic":"a\tb","payload":"\u001b[2J\n\u007f\u009b",`
	if !strings.HasPrefix(out.String(), want) {
		t.Errorf("printed %q, want %q", &out, want)
	}
}
