package address

import (
	"fmt"
	"net/netip"
)

// ParseRemote returns the usual form of an address that others can dial.
func ParseRemote(text string) (string, error) {
	parsed, err := Parse(text)
	if err != nil {
		return "", err
	}
	if ip, _ := netip.ParseAddr(parsed.Host); parsed.Path == "" && (parsed.Port == 0 || ip.IsUnspecified()) {
		return "", fmt.Errorf("nobody can dial %s; give a host and a port", parsed)
	}
	return parsed.String(), nil
}
