package address

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
)

func setCongestion(descriptor uintptr, name string) error {
	return syscall.SetsockoptString(int(descriptor), syscall.IPPROTO_TCP, syscall.TCP_CONGESTION, name)
}

// probeCongestion tries an algorithm on a socket that is never connected.
func probeCongestion(name string) error {
	if name == "" || strings.ContainsRune(name, 0) {
		return errors.New("write a name such as cubic, bbr or reno")
	}
	descriptor, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer syscall.Close(descriptor)
	switch err := setCongestion(uintptr(descriptor), name); {
	case errors.Is(err, syscall.ENOENT):
		return fmt.Errorf("the kernel has no such algorithm; load its module, or choose from %s", listed("available"))
	case errors.Is(err, syscall.EPERM):
		return fmt.Errorf("the kernel forbids it without CAP_NET_ADMIN, unless it is added to %s", listed("allowed"))
	default:
		return err
	}
}

// listed names one of the kernel's lists of algorithms, with what it holds if that can be read.
func listed(kind string) string {
	setting := "tcp_" + kind + "_congestion_control"
	names, err := os.ReadFile("/proc/sys/net/ipv4/" + setting)
	if err != nil {
		return "net.ipv4." + setting
	}
	return fmt.Sprintf("net.ipv4.%s (%s)", setting, strings.TrimSpace(string(names)))
}
