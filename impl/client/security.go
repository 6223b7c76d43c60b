package client

import (
	"crypto/tls"
	"fmt"
	"time"

	"example.com/tandem/impl/internal/host"
	"example.com/tandem/impl/internal/trust"
)

// WithToken logs in to the broker. Other clients never see the token.
func WithToken(token string) Option {
	return clientOption(func(s *settings) { s.dialer.Token = trust.Token(token) })
}

// WithTLS speaks TLS to the broker, with a client certificate if config has one.
// Links between clients need no settings: if the broker has TLS or any rules of
// access, they use mutual TLS with keys that the broker vouches for.
func WithTLS(config *tls.Config) Option {
	if config == nil {
		config = &tls.Config{} // nil must not quietly mean plain text
	}
	return clientOption(func(s *settings) { s.dialer.TLS = config.Clone() })
}

// identify gives this run a key, and the ID that follows from it.
func (s *settings) identify() error {
	s.dialer.Key = trust.NewKey()
	s.config.ID = PeerID(s.dialer.Key.ID())
	if err := s.dialer.Token.Check(); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return nil
}

func (s *settings) hostOptions(notify func(uint64)) host.Options {
	return host.Options{
		Logger: s.logger, Notify: notify, Dialer: s.dialer, Gate: trust.Gate{Key: s.dialer.Key},
		Streaming: func(bytes int) { headroom.note(bytes, time.Now()) },
	}
}
