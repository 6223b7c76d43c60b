package replay

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
	"example.com/tandem/impl/internal/tape"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// recordCamera sends numbered frames of several sizes, and returns the recordings of the
// broker and of the subscriber, which keep the latest.
func recordCamera(t *testing.T, frames, limit int) (recordings [][]byte) {
	ctx, dir := t.Context(), t.TempDir()
	paths := []string{filepath.Join(dir, "broker"), filepath.Join(dir, "viewer")}
	b := must(broker.Start(ctx, broker.Config{Listen: "127.0.0.1:0", Grace: -1, Logger: quiet, Record: paths[0], RecordBytes: limit, RecordLatest: true}))
	camera := must(client.Connect(ctx, b.Address()))
	viewer := must(client.Connect(ctx, b.Address(), client.WithRecordingOfLatest(paths[1], limit)))
	sub := must(viewer.Subscribe(ctx, "camera"))
	for i := range frames {
		check(t, camera.Publish(ctx, "camera", fmt.Appendf(make([]byte, []int{10, 3000, 150_000}[i%3]), "<frame %d>", i)))
		must(sub.Receive(ctx))
	}
	check(t, camera.Close(ctx))
	check(t, viewer.Close(ctx))
	check(t, b.Close(ctx))
	for _, path := range paths {
		recordings = append(recordings, must(os.ReadFile(path)))
	}
	return recordings
}

// received returns what a recording's connections received from the point where they are shown
// to open, as bytes and as the kinds of its frames.
func received(t *testing.T, recording []byte) (result Result, data []byte, kinds []wire.Kind) {
	streams := map[machine.ConnID]*wire.Splitter{}
	result, err := Run(t.Context(), NewReader(bytes.NewReader(recording)), func(step Step) {
		if step.Method != "Handle" {
			return
		}
		switch event := step.Args[1].(machine.Event); {
		case event.Kind == machine.Accepted || event.Kind == machine.Connected:
			streams[event.Conn] = &wire.Splitter{}
		case event.Kind == machine.Received && streams[event.Conn] != nil:
			data = append(data, event.Data...)
			for {
				frame, ok, err := streams[event.Conn].Next(&event.Data, math.MaxInt32)
				check(t, err)
				if !ok {
					break
				}
				kinds = append(kinds, wire.Kind(frame.Body[0]))
			}
		}
	})
	check(t, err)
	return result, data, kinds
}

func TestRecordingKeepsTheLatestTraffic(t *testing.T) {
	t.Parallel()
	const limit = 1 << 20
	for _, recording := range recordCamera(t, 100, limit) {
		result, data, kinds := received(t, recording)
		if !result.Overwritten || !result.Whole || result.Outputs != 0 || len(recording) > limit || len(data) < limit/2 {
			t.Errorf("%d bytes hold %d of traffic: %+v", len(recording), len(data), result)
		}
		if !bytes.Contains(data, []byte("<frame 99>")) || bytes.Contains(recording, []byte("<frame 0>")) {
			t.Errorf("the %s did not keep the last frame in place of the first", result.Of)
		}
		if batches := slices.DeleteFunc(slices.Clone(kinds), func(k wire.Kind) bool { return k != wire.KindBatch }); len(batches) < 8 || slices.Contains(kinds, 0) {
			t.Errorf("the %s's frames were not told apart: %v", result.Of, kinds)
		}
	}
}

func TestRingThatHasNotComeRoundIsRunAgain(t *testing.T) {
	t.Parallel()
	for _, recording := range recordCamera(t, 12, 2<<20) {
		if result, data, _ := received(t, recording); result.Overwritten || !result.Whole || result.Difference != "" || result.Outputs < 20 || len(data) < 600_000 {
			t.Errorf("%d bytes were received: %+v", len(data), result)
		}
	}
}

func TestDamagedRingsDoNotPanic(t *testing.T) {
	t.Parallel()
	recording := recordCamera(t, 2, 64<<10)[0]
	for at := range 64 {
		damaged := bytes.Clone(recording)
		damaged[at] ^= 0xff
		_, _ = run(t, damaged)
		if _, err := run(t, recording[:at]); err == nil {
			t.Errorf("the first %d bytes are taken for a recording", at)
		}
	}
}

func TestRecordingOfTheFormatBeforeIsShownWhole(t *testing.T) {
	t.Parallel()
	for _, recording := range recordSession(t, broker.Routing, 0) {
		result, data, _ := received(t, bytes.Replace(recording, []byte(tape.Magic), []byte(format2Magic), 1))
		if !result.Earlier || !result.Whole || result.Outputs != 0 || len(data) == 0 {
			t.Errorf("%d bytes were received: %+v", len(data), result)
		}
	}
}
