package shaper

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	ringSlotBytes  = 2048 // a header and a whole frame
	ringSlots      = 1 << 14
	ringBlockBytes = 1 << 16
)

// capture receives what the bridge sends to the TAP device, through a packet
// ring. Reading the device would give the same frames, but not the kernel's
// time stamps, and would cost a system call for each.
type capture struct {
	socket int
	ring   []byte
	slot   int
}

func openCapture(device int) (*capture, error) {
	socket, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("open a packet socket: %w", err)
	}
	c := &capture{socket: socket}
	if err := c.attach(device); err != nil {
		return nil, errors.Join(fmt.Errorf("set up the packet ring: %w", err), unix.Close(socket))
	}
	return c, nil
}

func (c *capture) attach(device int) error {
	onlyAliases := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_H | unix.BPF_ABS, K: 0},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: uint32(binary.BigEndian.Uint16(Alias(0))), Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: ringSlotBytes},
		{Code: unix.BPF_RET | unix.BPF_K, K: 0},
	}
	err := errors.Join(
		unix.SetsockoptSockFprog(c.socket, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER,
			&unix.SockFprog{Len: uint16(len(onlyAliases)), Filter: &onlyAliases[0]}),
		unix.SetsockoptInt(c.socket, unix.SOL_PACKET, unix.PACKET_VERSION, unix.TPACKET_V2),
		unix.SetsockoptTpacketReq(c.socket, unix.SOL_PACKET, unix.PACKET_RX_RING, &unix.TpacketReq{
			Block_size: ringBlockBytes, Block_nr: ringSlots * ringSlotBytes / ringBlockBytes,
			Frame_size: ringSlotBytes, Frame_nr: ringSlots,
		}))
	if err != nil {
		return err
	}
	c.ring, err = unix.Mmap(c.socket, 0, ringSlots*ringSlotBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return err
	}
	everyProtocol := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ALL))
	if err := unix.Bind(c.socket, &unix.SockaddrLinklayer{Protocol: everyProtocol, Ifindex: device}); err != nil {
		return err
	}
	// The device is still down, which leaves an error that would end every poll until it is read.
	_, err = unix.GetsockoptInt(c.socket, unix.SOL_SOCKET, unix.SO_ERROR)
	return err
}

// drain hands every waiting frame to the tree. The kernel stamps frames by the
// wall clock, whose reading at the tree's time 0 is wallAtZero.
func (c *capture) drain(into *tree, wallAtZero time.Duration) {
	for {
		slot := c.ring[c.slot*ringSlotBytes:][:ringSlotBytes]
		header := (*unix.Tpacket2Hdr)(unsafe.Pointer(&slot[0]))
		if atomic.LoadUint32(&header.Status)&unix.TP_STATUS_USER == 0 {
			return
		}
		stamp := time.Duration(header.Sec)*time.Second + time.Duration(header.Nsec)
		into.accept(stamp-wallAtZero, slot[header.Mac:][:header.Snaplen])
		atomic.StoreUint32(&header.Status, unix.TP_STATUS_KERNEL)
		c.slot = (c.slot + 1) % ringSlots
	}
}

// missed returns the number of frames that found the ring full.
func (c *capture) missed() (int, error) {
	statistics, err := unix.GetsockoptTpacketStats(c.socket, unix.SOL_PACKET, unix.PACKET_STATISTICS)
	if err != nil {
		return 0, fmt.Errorf("read the packet ring's counters: %w", err)
	}
	return int(statistics.Drops), nil
}
