// Package address reads endpoints as ZeroMQ users write them, and opens them.
package address

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"unicode"

	"example.com/tandem/model/message"
)

// Address is a TCP endpoint or, if Path is set, an IPC one.
type Address struct {
	Host string // a name or an IP address, without brackets
	Port uint16 // 0 asks a listener for any free port
	Path string
}

// maxPathBytes is what fits a socket address on every supported system.
const maxPathBytes = 103

const everyInterface = "0.0.0.0"

// Parse reads tcp://host:port, host:port or ipc://path. As in ZeroMQ, the host
// * means every IPv4 interface and the port * means any free one.
func Parse(text string) (Address, error) {
	address, err := parse(strings.TrimSpace(text))
	if err != nil {
		return Address{}, fmt.Errorf("%w address %q: %w", message.ErrInvalid, text, err)
	}
	return address, nil
}

func parse(text string) (Address, error) {
	scheme, rest, found := strings.Cut(text, "://")
	switch {
	case strings.ContainsFunc(text, unicode.IsControl):
		return Address{}, errors.New("it has a control character")
	case !found:
		return parseTCP(text)
	case strings.EqualFold(scheme, "tcp"):
		return parseTCP(rest)
	case !strings.EqualFold(scheme, "ipc"):
		return Address{}, fmt.Errorf("the transport %q is not supported; use tcp:// or ipc://", scheme)
	case rest == "":
		return Address{}, errors.New("the path is missing; write it like ipc:///tmp/tandem.sock")
	case len(rest) > maxPathBytes:
		return Address{}, fmt.Errorf("the path has %d bytes, and a socket's may have %d", len(rest), maxPathBytes)
	}
	return Address{Path: rest}, nil
}

func parseTCP(text string) (Address, error) {
	host, portText, err := net.SplitHostPort(strings.TrimSuffix(text, "/"))
	if err != nil {
		return Address{}, errors.New("write it like tcp://127.0.0.1:5555, [::1]:5555 or ipc:///tmp/tandem.sock")
	}
	if portText == "*" {
		portText = "0"
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return Address{}, fmt.Errorf("the port %q is not a number from 0 to 65535", portText)
	}
	if host == "*" || host == "" {
		host = everyInterface
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		return Address{Host: ip.Unmap().String(), Port: uint16(port)}, nil
	}
	if strings.ContainsFunc(host, outsideHostNames) {
		return Address{}, fmt.Errorf("%q is neither a host name nor an IP address", host)
	}
	return Address{Host: strings.ToLower(host), Port: uint16(port)}, nil
}

func outsideHostNames(r rune) bool {
	letterOrDigit := r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
	return !letterOrDigit && !strings.ContainsRune("-._", r)
}

// Of returns the address of one end of a socket.
func Of(end net.Addr) Address {
	if tcp, ok := end.(*net.TCPAddr); ok {
		both := tcp.AddrPort()
		return Address{Host: both.Addr().Unmap().String(), Port: both.Port()}
	}
	return Address{Path: end.String()}
}

// String returns the canonical form, which Parse reads back.
func (a Address) String() string {
	if a.Path != "" {
		return "ipc://" + a.Path
	}
	return "tcp://" + a.hostPort()
}

// IsLocal reports whether only this machine can reach a listener at a.
func (a Address) IsLocal() bool {
	ip, err := netip.ParseAddr(a.Host)
	return a.Path != "" || a.Host == "localhost" || err == nil && ip.IsLoopback()
}

func (a Address) hostPort() string {
	return net.JoinHostPort(a.Host, strconv.Itoa(int(a.Port)))
}

// ParseRemote returns the usual form of an address that others can dial.
func ParseRemote(text string) (string, error) {
	parsed, err := Parse(text)
	if err != nil {
		return "", err
	}
	if ip, _ := netip.ParseAddr(parsed.Host); parsed.Path == "" && (parsed.Port == 0 || ip.IsUnspecified()) {
		return "", fmt.Errorf("%w address: nobody can dial %s; give a host and a port", message.ErrInvalid, parsed)
	}
	return parsed.String(), nil
}
