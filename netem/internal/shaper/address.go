package shaper

import (
	"encoding/binary"
	"net"
)

// Each host has two hardware addresses, which differ in one byte:
//
//	02 00 00 00 hi lo   its own, on its interface
//	02 01 00 00 hi lo   its alias, which the bridge sends to the shaper
//
// Peers are given the alias. The shaper holds a frame for as long as its links
// would, puts in the real address, and hands it back to the bridge. So a single
// TAP device serves any number of hosts, and a frame leaves the kernel once.
const (
	aliasByte         = 1
	aliasMark         = 1
	hostNumberOffset  = 4
	sourceOffset      = 6
	ethernetHeaderLen = 14
)

// HardwareAddress returns the address of the interface of the given host,
// counted from 0.
func HardwareAddress(host int) net.HardwareAddr {
	return binary.BigEndian.AppendUint16(net.HardwareAddr{2, 0, 0, 0}, uint16(host))
}

// Alias returns the address at which a frame reaches the host through the shaper.
func Alias(host int) net.HardwareAddr {
	address := HardwareAddress(host)
	address[aliasByte] = aliasMark
	return address
}

func hostOf(address []byte) int {
	return int(binary.BigEndian.Uint16(address[hostNumberOffset:]))
}
