// Package trust proves who is at each end of a connection, and is the only place
// where secrets are handled. The model is given the resulting names.
//
// A client proves itself to a broker with a token or a certificate, and a stock socket with
// a token or a CURVE key. Clients never see each other's credentials. Each incarnation makes a key whose hash is its ID, the broker
// vouches for IDs, and two clients meet over TLS with those keys.
package trust

import (
	"crypto/tls"
	"errors"
	"net"
	"strings"

	"example.com/tandem/impl/internal/zmtp"
	"example.com/tandem/model/machine"
)

// The properties of a dialler's READY command. Names are not case-sensitive.
const (
	tokenProperty = "x-token"
	claimProperty = "x-claim"
)

// How the reason in a listener's ERROR command begins.
const (
	deniedPrefix  = "permission denied: "
	atLimitPrefix = "limit exceeded: "
)

func denied(reason string) error { return zmtp.Refusal(deniedPrefix + reason) }

// Crowded returns the refusal of a listener that has no room.
func Crowded(reason string) error { return zmtp.Refusal(atLimitPrefix + reason) }

var errPlainPeer = denied("this end uses TLS, and the peer does not")

// Classify says whether a dialler's handshake failed by a refusal, and which.
func Classify(err error) machine.Refusal {
	refusal, _ := errors.AsType[zmtp.Refusal](err)
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	operation, _ := errors.AsType[*net.OpError](err)
	switch {
	case strings.HasPrefix(string(refusal), atLimitPrefix):
		return machine.Crowded
	case refusal != "", unverified, operation != nil && operation.Op == "remote error":
		return machine.Untrusted
	}
	return 0
}
