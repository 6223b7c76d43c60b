// Package decoders fuzzes, under caps on memory and time, the decoders of the folders
// that may not import impl/fuzztest.
package decoders

import (
	"bytes"
	"math"
	"testing"

	"example.com/tandem/impl/fuzztest"
	"example.com/tandem/model/cluster"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/server"
	"example.com/tandem/model/wire"
	"example.com/tandem/model/wire/catalog"
	"example.com/tandem/netem/latency"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/calibration"
	"example.com/tandem/sim/scenario"
)

// emptyFrames returns an encoded frame of each kind.
func emptyFrames() (frames [][]byte) {
	for kind := range math.MaxUint8 {
		if frame := catalog.New(wire.Kind(kind)); frame != nil {
			frames = append(frames, wire.Append(nil, frame))
		}
	}
	return frames
}

func FuzzEveryFrame(f *testing.F) {
	decode := func(data []byte) any {
		frame, ok, _ := new(wire.Splitter).Next(&data, 1<<20)
		if !ok || len(frame.Body) == 0 {
			return nil
		}
		return catalog.Decode(wire.Kind(frame.Body[0]), frame.Body[1:])
	}
	fuzztest.Bytes(f, func(t *testing.T, input []byte) {
		if frame, ok := decode(input).(wire.Frame); ok && decode(wire.Append(nil, frame)) == nil {
			t.Errorf("%+v cannot be read once it has been written again", frame)
		}
	}, emptyFrames()...)
}

// FuzzBrokersPorts gives the same bytes to each port of a broker.
func FuzzBrokersPorts(f *testing.F) {
	seeds := [][]byte{[]byte("\x00\x02\x01a\x04\x07\x04PING\x00\x01\x01\x01a\x00\x01b")}
	for _, frame := range emptyFrames() {
		seeds = append(seeds, append(wire.Append(nil, &wire.Hello{Version: wire.Version, From: 1, Attempt: 1}), frame...))
	}
	fuzztest.Bytes(f, func(t *testing.T, input []byte) {
		config := server.DefaultConfig()
		config.Live.Grace, config.Disk = 0, false
		s, err := server.New(config)
		if err != nil {
			t.Fatal(err)
		}
		s.Handle(0, machine.Event{Kind: machine.Tick})
		for i, port := range []machine.Port{machine.XPub, machine.Native, machine.XSub, machine.Pull} {
			conn := machine.ConnID(2 * (i + 1))
			s.Handle(0, machine.Event{Kind: machine.Accepted, Conn: conn, Port: port})
			s.Handle(0, machine.Event{Kind: machine.Received, Conn: conn, Data: input})
			s.PollSend(0, conn, new(machine.Outgoing))
		}
	}, seeds...)
}

func FuzzCommand(f *testing.F) {
	var seeds [][]byte
	for kind := ledger.Begin; kind < ledger.Begin+24; kind++ {
		seeds = append(seeds, (&ledger.Command{Kind: kind}).Encode())
	}
	fuzztest.Bytes(f, func(t *testing.T, input []byte) {
		if command, err := ledger.DecodeCommand(input); err == nil {
			if _, err := ledger.DecodeCommand(command.Encode()); err != nil {
				t.Errorf("%+v cannot be read once it has been written again: %v", command, err)
			}
		}
	}, seeds...)
}

func FuzzMembersRecords(f *testing.F) {
	fuzztest.Bytes(f, func(_ *testing.T, input []byte) {
		_, _ = cluster.ReadRecord(input)
		_, entry := cluster.ReadEntry(cluster.EntryKey(1), input)
		cluster.RosterIn(entry)
	}, make([]byte, 3), make([]byte, 8))
}

func FuzzScenarioFile(f *testing.F) {
	fuzztest.Bytes(f, func(t *testing.T, input []byte) {
		if s, err := scenario.Parse("x.yaml", input); err == nil && (len(s.Hosts()) > scenario.MaxHosts || s.Expected() < 1) {
			t.Errorf("accepted %d hosts and %d deliveries", len(s.Hosts()), s.Expected())
		}
	}, fuzztest.Seed(f, "../../cmd/tandem/testdata/scenario-v1.yaml"), []byte("publishers: [&p {topic: a}, *p, {<<: *p}]\nsubscribers: {filter: a}"))
}

func FuzzCalibrationFile(f *testing.F) {
	fuzztest.Bytes(f, func(_ *testing.T, input []byte) { _, _ = calibration.Parse("x.yaml", input) }, fuzztest.Seed(f, "../../cmd/tandem/testdata/calibration-v1.yaml"))
}

func FuzzLatencyLog(f *testing.F) {
	fuzztest.Bytes(f, func(_ *testing.T, input []byte) { _, _ = latency.Read("x.csv", bytes.NewReader(input)) }, fuzztest.Seed(f, "../../cmd/tandem/testdata/latency-v1.csv"))
}

func FuzzFailureFile(f *testing.F) {
	fuzztest.Bytes(f, func(_ *testing.T, input []byte) { _, _ = suite.DecodeFailure(input) }, fuzztest.Seed(f, "../../props/testdata/origin-from-a-blank-greeting.json"))
}
