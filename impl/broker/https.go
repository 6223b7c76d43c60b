package broker

import (
	"crypto/tls"
	"fmt"
	"strings"

	"example.com/tandem/impl/internal/address"
	"example.com/tandem/model/message"
)

// parseHTTP reads the HTTP port's address, and whether it asks for TLS.
func (s *security) parseHTTP(text string) (at address.Address, secure bool, err error) {
	if scheme, rest, found := strings.Cut(strings.TrimSpace(text), "://"); found {
		switch strings.ToLower(scheme) {
		case "http":
			text = rest
		case "https", "tls":
			text, secure = rest, true
		}
	}
	if secure && s.gate.TLS == nil {
		return at, false, fmt.Errorf("%w: HTTPS uses the broker's certificate, and it has none; set --tls-cert and --tls-key, or Config.TLS", message.ErrInvalid)
	}
	at, err = address.Parse(text)
	return at, secure, err
}

// httpTLS returns the TLS settings that are in force for native clients, but with the client's
// certificate optional, because a health check has none. Each route asks for what it needs.
func (b *Broker) httpTLS(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	config, err := b.tlsFor(hello, []string{"http/1.1"})
	if err == nil && config.ClientAuth == tls.RequireAndVerifyClientCert {
		config.ClientAuth = tls.VerifyClientCertIfGiven
	}
	return config, err
}

// tlsFor returns a copy of the TLS settings that are in force, which offers some protocols.
func (b *Broker) tlsFor(hello *tls.ClientHelloInfo, protocols []string) (*tls.Config, error) {
	config := b.inForce.security.Load().gate.TLS
	if config.GetConfigForClient != nil {
		chosen, err := config.GetConfigForClient(hello)
		if err != nil {
			return nil, err
		}
		if chosen != nil {
			config = chosen
		}
	}
	config = config.Clone()
	config.NextProtos = protocols
	return config, nil
}
