package robot_test

import (
	"fmt"
	"math"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"example.com/tandem/impl/client"
	"example.com/tandem/netem/internal/needs"
	"example.com/tandem/netem/internal/network"
	"example.com/tandem/netem/internal/process"
	"example.com/tandem/netem/internal/shaper"
	"example.com/tandem/netem/robot"
)

const (
	// narrow is the robot's link. Its camera would fill that more than twice over.
	narrow = 100_000_000
	// slowFrame is what a slow viewer spends on each frame.
	slowFrame = 200 * time.Millisecond
)

var modes = []client.Mode{client.Routing, client.Direct, client.Overlay}

// lab is a broker, a robot and viewers, each on a host of its own.
type lab struct {
	testing.TB
	viewers []*network.Host
	close   func()
}

// newLab gives the robot a link of that speed, or an unlimited one for zero. The viewers come last.
func newLab(tb testing.TB, mode client.Mode, bitsPerSecond int64, cameraOn bool, viewers int) *lab {
	needs.Root(tb)
	l := &lab{TB: tb}
	program, err := os.Executable()
	l.must(err)
	site, err := network.Open(tb.Context(), network.Options{Backend: network.Netns, Shaper: network.Auto, Program: []string{program, childMarker}, KeepPriority: true})
	l.must(err)
	tb.Cleanup(func() { l.must(site.Close()) })
	link := shaper.Link{Delay: 200 * time.Microsecond, Queue: 1000}
	specs := []network.Spec{{Name: "broker", Link: link}, {Name: "robot", Link: link}}
	specs[1].Link.BitsPerSecond = bitsPerSecond
	for i := range viewers {
		specs = append(specs, network.Spec{Name: fmt.Sprint("view", i), Link: link})
	}
	built, err := site.Build(tb.Context(), network.Topology{Hosts: specs}, 1)
	l.must(err)
	l.viewers, l.close = built.Hosts[2:], sync.OnceFunc(func() { l.must(built.Close()) })
	tb.Cleanup(l.close)
	for _, host := range built.Hosts {
		l.must(host.Ask(role{host.Name, fmt.Sprintf("tcp://%s:5555", built.Hosts[0].Address), mode, cameraOn}, &process.Ready{}))
	}
	return l
}

func (l *lab) must(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

func (l *lab) view(order viewing) (result viewed) {
	l.Helper()
	l.must(l.viewers[0].Ask(order, &result))
	return result
}

func TestLabRobotOnANarrowLinkBesideASlowViewer(t *testing.T) {
	for _, mode := range modes {
		t.Run(mode.String(), func(t *testing.T) {
			l := newLab(t, mode, narrow, true, 2)
			l.must(l.viewers[1].Send(viewing{Frames: math.MaxInt32, PerFrame: patience}))
			result := l.view(viewing{Frames: 10, Poses: 200, Command: "left"})
			if result.Config != "speed=2" || result.Answer != "moved left" {
				t.Errorf("a viewer that joined late has the configuration %q, and the answer %q", result.Config, result.Answer)
			}
			if result.Lost[robot.Pose] > 0 || result.Passed == 0 {
				t.Errorf("%d poses were lost, and %d frames were passed by a pose", result.Lost[robot.Pose], result.Passed)
			}
		})
	}
}

func (v viewed) p99() float64 {
	slices.Sort(v.Delays)
	return v.Delays[len(v.Delays)*99/100].Seconds() * 1000
}

func (v viewed) rate(count int) float64 { return float64(count) / v.Took.Seconds() }

// measure watches for ten seconds, after one that is not counted, and then closes the lab.
func (l *lab) measure() viewed {
	defer l.close()
	l.view(viewing{Poses: 200})
	return l.view(viewing{Poses: 2000})
}

// BenchmarkPoseBehindTheCamera has the target that the pose's p99 stays within 10 ms of its idle value.
func BenchmarkPoseBehindTheCamera(b *testing.B) {
	for _, mode := range modes {
		b.Run(mode.String(), func(b *testing.B) {
			idle, busy := newLab(b, mode, narrow, false, 1).measure(), newLab(b, mode, narrow, true, 1).measure()
			b.ReportMetric(idle.p99(), "idle-p99-ms")
			b.ReportMetric(busy.p99(), "busy-p99-ms")
			b.ReportMetric(busy.rate(busy.Frames), "frames/s")
			if busy.p99() > idle.p99()+10 {
				b.Errorf("the pose's p99 rose from %.1f to %.1f ms", idle.p99(), busy.p99())
			}
		})
	}
}

// BenchmarkBesideASlowViewer has the target that a slow viewer changes nobody else's rate.
func BenchmarkBesideASlowViewer(b *testing.B) {
	for _, mode := range modes {
		b.Run(mode.String(), func(b *testing.B) {
			alone := newLab(b, mode, 0, true, 1).measure()
			l := newLab(b, mode, 0, true, 2)
			l.must(l.viewers[1].Send(viewing{Frames: math.MaxInt32, PerFrame: slowFrame}))
			beside := l.measure()
			b.ReportMetric(alone.rate(alone.Frames), "alone-frames/s")
			b.ReportMetric(beside.rate(beside.Frames), "beside-frames/s")
			b.ReportMetric(beside.rate(beside.Poses), "beside-poses/s")
			if beside.rate(beside.Frames) < 0.97*alone.rate(alone.Frames) {
				b.Error("the slow viewer has slowed the other")
			}
		})
	}
}
