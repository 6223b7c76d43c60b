package network

import (
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// maxSYNBytes is an IP header and the longest TCP header.
const maxSYNBytes = tcpOffset + 60

// slowConnects makes connections to a host take longer. A filter drops each SYN
// as it comes in, a packet socket has seen it by then, and the copy is given to
// the host over its loopback device after the delay.
func (n *Network) slowConnects(host *Host, delay time.Duration) (end func() error, err error) {
	device, err := host.space.LinkByName(hostInterface)
	if err != nil {
		return nil, err
	}
	var arrivals, loopback *os.File
	err = host.space.enter(func() (err error) {
		arrivals, err = captureSYNs(device.Attrs().Index)
		if err == nil {
			loopback, err = openRaw(host)
		}
		return err
	})
	// Both sockets hold the namespace, and delayed SYNs outlast the fault.
	n.mutex.Lock()
	n.undo = append(n.undo, func() error {
		_, _ = arrivals.Close(), loopback.Close() // Either may be closed already, or never opened.
		return nil
	})
	n.mutex.Unlock()
	if err != nil {
		return nil, err
	}
	host.connectDelay.Add(int64(delay))
	go replaySYNs(arrivals, loopback, host.connectDelay)
	remove, err := n.addFilter(host.space, atHost, synsFrom(device.Attrs().Index))
	return func() error {
		err := errors.Join(remove(), arrivals.Close())
		host.connectDelay.Add(-int64(delay))
		return err
	}, err
}

func replaySYNs(from, to *os.File, delay *atomic.Int64) {
	for {
		packet := make([]byte, maxSYNBytes)
		size, err := from.Read(packet)
		if err != nil {
			return
		}
		setTCPChecksum(packet[:size])
		time.AfterFunc(time.Duration(delay.Load()), func() {
			_, _ = to.Write(packet[:size]) // This fails once the network is closed.
		})
	}
}

func captureSYNs(device int) (*os.File, error) {
	socket, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	onlySYNs := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_ABS, K: protocolOffset},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.IPPROTO_TCP, Jf: 4},
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_ABS, K: flagsOffset},
		{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: flagSYN | flagACK},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: flagSYN, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: maxSYNBytes},
		{Code: unix.BPF_RET | unix.BPF_K, K: 0},
	}
	ip := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_IP))
	return os.NewFile(uintptr(socket), "SYNs"), errors.Join(
		unix.SetsockoptSockFprog(socket, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(onlySYNs)), Filter: &onlySYNs[0]}),
		unix.Bind(socket, &unix.SockaddrLinklayer{Protocol: ip, Ifindex: device}))
}

// openRaw returns a socket that sends whole IP packets to the host in whose namespace it is.
func openRaw(host *Host) (*os.File, error) {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.IPPROTO_RAW)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(socket), "loopback"), unix.Connect(socket, &unix.SockaddrInet4{Addr: host.Address.As4()})
}

// setTCPChecksum fills in the sum that a veth pair leaves undone (RFC 9293, section 3.1).
func setTCPChecksum(packet []byte) {
	const checksumOffset = tcpOffset + 16
	clear(packet[checksumOffset:][:2])
	sum := uint32(unix.IPPROTO_TCP + len(packet) - tcpOffset)
	// The addresses run straight on into the TCP header, whose length is even.
	for word := range slices.Chunk(packet[sourceOffset:], 2) {
		sum += uint32(binary.BigEndian.Uint16(word))
	}
	for sum > 0xffff {
		sum = sum&0xffff + sum>>16
	}
	binary.BigEndian.PutUint16(packet[checksumOffset:], ^uint16(sum))
}
