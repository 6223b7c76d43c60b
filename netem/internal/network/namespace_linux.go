package network

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// namespace is an open network namespace, with a netlink socket in it.
type namespace struct {
	file netns.NsHandle
	*netlink.Handle
}

func newNamespace() (*namespace, error) {
	var file netns.NsHandle
	err := onOwnThread(func() (err error) {
		file, err = netns.New()
		return err
	})
	if errors.Is(err, unix.EPERM) {
		return nil, errors.New("the lab may not make network namespaces; run it with sudo, or in a container that is --privileged")
	}
	if err != nil {
		return nil, fmt.Errorf("make a network namespace: %w", err)
	}
	return openNamespace(file)
}

// namespaceOf opens the namespace of a host's process. It refuses the lab's
// own, so that no mistake in a back end can change the machine's network.
func namespaceOf(id int) (*namespace, error) {
	file, err := netns.GetFromPid(id)
	if err != nil {
		return nil, fmt.Errorf("open the network namespace of process %d: %w", id, err)
	}
	own, err := netns.Get()
	if err == nil {
		if own.Equal(file) {
			err = fmt.Errorf("process %d has no network namespace of its own", id)
		}
		err = errors.Join(err, own.Close())
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return openNamespace(file)
}

func openNamespace(file netns.NsHandle) (*namespace, error) {
	space := &namespace{file: file}
	err := space.enter(func() (err error) {
		space.Handle, err = netlink.NewHandle(unix.NETLINK_ROUTE)
		return err
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open a netlink socket: %w", err), file.Close())
	}
	return space, nil
}

func (n *namespace) close() {
	if n != nil {
		n.Close()
		_ = n.file.Close() // nothing was written to it
	}
}

// enter runs work inside the namespace. Processes that it starts stay there.
func (n *namespace) enter(work func() error) error {
	return onOwnThread(func() error {
		if err := netns.Set(n.file); err != nil {
			return fmt.Errorf("enter a network namespace: %w", err)
		}
		return work()
	})
}

// onOwnThread runs work that may move its thread to another namespace. A thread
// that cannot be moved back stays locked, and Go then ends it.
func onOwnThread(work func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		home, err := netns.Get()
		if err != nil {
			result <- err
			return
		}
		err = work()
		if netns.Set(home) == nil {
			runtime.UnlockOSThread()
		}
		result <- errors.Join(err, home.Close())
	}()
	return <-result
}

// setting is a file under /proc/sys/net, and its value.
type setting struct{ name, value string }

// apply changes the settings in this namespace alone. One that the kernel lacks
// belongs to a feature that it lacks, and is skipped.
func (n *namespace) apply(settings []setting) error {
	return n.enter(func() error {
		for _, s := range settings {
			err := os.WriteFile("/proc/sys/net/"+s.name, []byte(s.value), 0)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("%w; in a container, the lab needs --privileged", err)
			}
		}
		return nil
	})
}
