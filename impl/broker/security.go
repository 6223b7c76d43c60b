package broker

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"

	"example.com/tandem/impl/internal/address"
	"example.com/tandem/impl/internal/host"
	"example.com/tandem/impl/internal/trust"
	"example.com/tandem/impl/internal/zmtp"
	"example.com/tandem/model/access"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
)

// security is a Config's rules, checked and ready for the driver and the model.
type security struct {
	gate   trust.Acceptor
	policy *access.Policy // nil if there are no rules
	// anonymous says that a native client need not prove a name.
	anonymous bool
	// stockUsers is the rights of the users who can log in on a stock port.
	stockUsers []access.Grant
	// taps is the logins of those taps that have one, by address.
	taps   map[string]zmtp.Client
	logger *slog.Logger
}

func newSecurity(config Config) (*security, error) {
	return (&security{logger: cmp.Or(config.Logger, slog.Default())}).successor(config)
}

// successor returns the security of new settings, under which a token that stays is the same login.
func (s *security) successor(config Config) (*security, error) {
	next := &security{gate: trust.Acceptor{TLS: config.TLS.Clone()}, logger: s.logger}
	err := next.setRules(config)
	if err == nil {
		err = next.setStockRules(config)
	}
	if users := next.gate.Users; users != nil {
		next.policy.Credentials = users.Number(s.gate.Users)
	}
	if err != nil && !errors.Is(err, message.ErrInvalid) {
		err = fmt.Errorf("%w: %w", message.ErrInvalid, err)
	}
	return next, err
}

func (s *security) setRules(config Config) (err error) {
	if min(config.Limits.Connections, config.Limits.Handshakes) < 0 || config.HandshakeTimeout < 0 {
		return errors.New("the limits on connections and handshakes, and the handshake timeout, must be positive")
	}
	var clientAuth tls.ClientAuthType
	if t := config.TLS; t != nil {
		if len(t.Certificates) == 0 && t.GetCertificate == nil && t.GetConfigForClient == nil {
			return errors.New("the TLS settings have no certificate")
		}
		clientAuth = t.ClientAuth
	}
	mutual := clientAuth == tls.RequireAndVerifyClientCert
	s.anonymous = !mutual && (config.Access == nil || config.Access.Anonymous != nil)
	defaults := access.Limits(config.Limits.PerUser)
	if config.Access == nil && !mutual {
		if defaults != (access.Limits{}) {
			s.policy = &access.Policy{Open: true, Limits: defaults}
		}
		return nil
	}
	rules := cmp.Or(config.Access, &Access{})
	if clientAuth < tls.VerifyClientCertIfGiven {
		if err := rules.needCertificates(); err != nil {
			return err
		}
	}
	s.gate.Users, s.policy, err = rules.compile(mutual)
	if err == nil {
		s.policy.Limits = defaults
	}
	return err
}

// takesTokensAlone is false under mutual TLS, so that an HTTP request with no
// certificate is no way around it.
func (s *security) takesTokensAlone() bool { return s.gate.Users != nil && !s.demandsCertificates() }

func (s *security) demandsCertificates() bool {
	return s.gate.TLS != nil && s.gate.TLS.ClientAuth == tls.RequireAndVerifyClientCert
}

func (s *security) hostOptions(config Config, notify func(uint64)) host.Options {
	return host.Options{
		Logger: s.logger, Notify: notify, Acceptor: s.gate, HandshakeTimeout: config.HandshakeTimeout,
		MaxConnections: config.Limits.Connections, MaxHandshakes: config.Limits.Handshakes, LeavesTooFew: s.policy.LeavesTooFew,
	}
}

// listen opens one of the broker's ports, and warns if anybody on the network can use it.
func (b *Broker) listen(port machine.Port, at string) (string, error) {
	s := b.security
	anonymous, encrypted := s.anonymous, s.gate.TLS != nil
	if port != machine.Native {
		anonymous, encrypted = s.stockExposure(port)
		if err := s.checkPort(port); err != nil {
			return "", err
		}
	}
	if _, err := address.Parse(at); err != nil {
		return "", err
	}
	bound, err := b.host.Listen(port, at)
	if err == nil {
		s.warnIfExposed(bound, anonymous, encrypted)
	}
	return bound, err
}

func (s *security) warnIfExposed(bound string, anonymous, encrypted bool) {
	switch at, _ := address.Parse(bound); {
	case at.IsLocal():
	case anonymous:
		s.logger.Warn("listening beyond loopback with no authentication: anybody who can reach this address can use it", "address", bound)
	case !encrypted:
		s.logger.Warn("listening beyond loopback with no TLS or CURVE: tokens and messages can be read on the network", "address", bound)
	}
}
