// Package address reads endpoints as ZeroMQ users write them, and opens them.
package address

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"syscall"
	"unicode"

	"example.com/tandem/model/message"
)

// Address is a TCP endpoint or, if Path is set, an IPC one.
type Address struct {
	Host string // a host's or an interface's name, or an IP address without brackets
	Port uint16 // 0 asks a listener for any free port
	Path string
	// Source, if set, is the host and port to dial from.
	Source string
}

// maxPathBytes is what fits this system's socket address.
const maxPathBytes = len(syscall.RawSockaddrUnix{}.Path) - 1

const everyInterface = "0.0.0.0"

// Parse reads tcp://host:port, host:port or ipc://path. As in ZeroMQ, the host *
// means every IPv4 interface, the port * any free one, and the path * a new one.
// A listener's host may be an interface, and a dial may be from source;host:port.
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
	case rest == "" || rest == "@":
		return Address{}, errors.New("the path is missing; write it like ipc:///tmp/tandem.sock")
	case len(rest) > maxPathBytes:
		return Address{}, fmt.Errorf("the path has %d bytes, and a socket's may have %d", len(rest), maxPathBytes)
	}
	return Address{Path: rest}, nil
}

func parseTCP(text string) (Address, error) {
	from, to, hasSource := strings.Cut(strings.TrimSuffix(text, "/"), ";")
	if !hasSource {
		return parseEndpoint(from)
	}
	if !strings.Contains(from, ":") || strings.HasSuffix(from, "]") {
		from += ":0"
	}
	source, err := parseEndpoint(from)
	if err != nil {
		return Address{}, fmt.Errorf("its source: %w", err)
	}
	address, err := parseEndpoint(to)
	address.Source = source.hostPort()
	return address, err
}

// splitHostPort takes an IPv6 address without brackets too, by ending it at the last colon.
func splitHostPort(text string) (host, port string, err error) {
	if colon := strings.LastIndexByte(text, ':'); colon >= 0 {
		if _, err := netip.ParseAddr(text[:colon]); err == nil {
			return text[:colon], text[colon+1:], nil
		}
	}
	return net.SplitHostPort(text)
}

func parseEndpoint(text string) (Address, error) {
	host, portText, err := splitHostPort(text)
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
	if ip, ok := parseShortIPv4(host); ok {
		return Address{Host: ip.String(), Port: uint16(port)}, nil
	}
	if strings.ContainsFunc(host, outsideHostNames) {
		return Address{}, fmt.Errorf("%q is neither a host name nor an IP address", host)
	}
	return Address{Host: strings.ToLower(host), Port: uint16(port)}, nil
}

// parseShortIPv4 reads the forms that libzmq gets from the C library, such as 0, 127.1
// and 0x7f000001. The last number fills the bytes that are left.
func parseShortIPv4(host string) (netip.Addr, bool) {
	var ip [4]byte
	parts := strings.Split(host, ".")
	if len(parts) > len(ip) || strings.Trim(strings.ToLower(host), "0123456789abcdefx.") != "" {
		return netip.Addr{}, false
	}
	for first, part := range parts {
		last := first
		if first == len(parts)-1 {
			last = len(ip) - 1
		}
		number, err := strconv.ParseUint(part, 0, 8*(last-first+1))
		if err != nil || strings.HasPrefix(strings.ToLower(part), "0b") {
			return netip.Addr{}, false
		}
		for i := last; i >= first; i-- {
			ip[i], number = byte(number), number>>8
		}
	}
	return netip.AddrFrom4(ip), true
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
	if a.Source != "" {
		return "tcp://" + a.Source + ";" + a.hostPort()
	}
	return "tcp://" + a.hostPort()
}

// IsLocal reports whether only this machine can reach a listener at a.
func (a Address) IsLocal() bool {
	ip, err := netip.ParseAddr(a.Host)
	return a.Path != "" || a.Host == "localhost" || err == nil && ip.IsLoopback()
}

func (a Address) isAnyPath() bool { return strings.HasPrefix(a.Path, "*") }

func (a Address) hostPort() string {
	return net.JoinHostPort(a.Host, strconv.Itoa(int(a.Port)))
}

// ParseRemote returns the usual form of an address that others can dial.
func ParseRemote(text string) (string, error) {
	parsed, err := Parse(text)
	if err != nil {
		return "", err
	}
	if ip, _ := netip.ParseAddr(parsed.Host); parsed.isAnyPath() || parsed.Path == "" && (parsed.Port == 0 || ip.IsUnspecified()) {
		return "", fmt.Errorf("%w address: nobody can dial %s; give a host and a port", message.ErrInvalid, parsed)
	}
	return parsed.String(), nil
}
