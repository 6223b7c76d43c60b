package shaper

import (
	"errors"
	"fmt"
	"net"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/tandem/netem/internal/process"
)

// Device is the name of the TAP device.
const Device = "shaper0"

const (
	// spin is how early the loop wakes for a frame. It is about what the kernel
	// takes to wake an idle core; more would take time from the hosts.
	spin = 25 * time.Microsecond
	// maxRingWait keeps the ring from filling while the loop ignores it.
	maxRingWait = 10 * time.Millisecond
)

// Serve is the shaper process. It reads an Order, makes Device in its network
// namespace and says so. Then it shapes until its input ends, and sends Counts.
func Serve(parent *process.Channel) error {
	var order Order
	if err := parent.Receive(&order); err != nil {
		return err
	}
	tap, index, err := openDevice()
	if err != nil {
		return err
	}
	frames, err := openCapture(index)
	if err != nil {
		return err
	}
	if err := unix.Prctl(unix.PR_SET_TIMERSLACK, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("ask for exact timers: %w", err)
	}
	tree := newTree(order)
	runtime.GC()
	if err := parent.Send(process.Ready{}); err != nil {
		return err
	}
	if err := forward(tree, frames, tap); err != nil {
		return err
	}
	tree.counts.Missed, err = frames.missed()
	if err != nil {
		return err
	}
	return parent.Send(tree.counts)
}

func openDevice() (tap, index int, err error) {
	tap, err = unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, 0, fmt.Errorf("open /dev/net/tun: %w; run `modprobe tun`, or give a container --device /dev/net/tun", err)
	}
	request, err := unix.NewIfreq(Device)
	if err != nil {
		return 0, 0, err
	}
	request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI)
	if err := unix.IoctlIfreq(tap, unix.TUNSETIFF, request); err != nil {
		return 0, 0, fmt.Errorf("make a TAP device: %w", err)
	}
	device, err := net.InterfaceByName(Device)
	if err != nil {
		return 0, 0, err
	}
	return tap, device.Index, nil
}

// forward is the event loop. Its system calls are raw, because telling Go's
// scheduler of each would wake other threads, and this process has nothing else
// to run.
func forward(tree *tree, frames *capture, tap int) error {
	start := time.Now()
	watched := []unix.PollFd{
		{Fd: int32(unix.Stdin), Events: unix.POLLIN},
		{Fd: int32(frames.socket), Events: unix.POLLIN},
	}
	for watched[0].Revents == 0 {
		clock := time.Now()
		now := clock.Sub(start)
		frames.drain(tree, time.Duration(clock.UnixNano())-now)
		bytes := tree.take(now)
		if bytes != nil {
			_, _, errno := unix.RawSyscall(unix.SYS_WRITE, uintptr(tap), uintptr(unsafe.Pointer(&bytes[0])), uintptr(len(bytes)))
			if errno != 0 {
				return fmt.Errorf("write to the TAP device: %w", errno)
			}
			continue
		}
		wait := min(tree.wake()-now, time.Hour)
		if wait <= spin {
			continue
		}
		// A frame sent from now on needs two links. If the next wake-up comes
		// sooner than that, senders need not be slowed by waking this process.
		events := watched
		if wait <= min(2*tree.leastDelay, maxRingWait) {
			events = watched[:1]
		}
		if err := poll(events, wait-spin); err != nil {
			return err
		}
		if watched[1].Revents&unix.POLLERR != 0 {
			return errors.New("the TAP device has gone down")
		}
	}
	return nil
}

func poll(events []unix.PollFd, wait time.Duration) error {
	timeout := unix.NsecToTimespec(int64(wait))
	_, _, errno := unix.RawSyscall6(unix.SYS_PPOLL,
		uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), uintptr(unsafe.Pointer(&timeout)), 0, 0, 0)
	if errno != 0 && !errors.Is(errno, unix.EINTR) {
		return fmt.Errorf("wait for frames: %w", errno)
	}
	return nil
}
