package address

import (
	"fmt"
	"net/netip"

	"example.com/tandem/model/message"
)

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
