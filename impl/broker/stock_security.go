package broker

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/tandem/impl/curvekey"
	"example.com/tandem/impl/internal/address"
	"example.com/tandem/impl/internal/zmtp"
	"example.com/tandem/model/access"
	"example.com/tandem/model/machine"
)

// TapLogin is how the broker logs in to a PUB socket that is a CURVE or a PLAIN server.
type TapLogin struct {
	// ServerKey is that socket's public CURVE key, in Z85. The broker proves
	// Stock.CurveKey to it or, with none, a key that it makes up.
	ServerKey string
	// Name and Password are for PLAIN.
	Name, Password string
}

// setStockRules follows setRules, since what the stock ports take depends on the users.
func (s *security) setStockRules(config Config) (err error) {
	terms, server := config.live(s).Terms, &s.gate.Stock
	server.FrameBytes, server.Secret = terms.PayloadBytes+terms.TopicBytes, curvekey.NewSecret()
	if config.Stock.CurveKey != "" {
		server.Secret, err = curvekey.Parse(config.Stock.CurveKey)
		if err != nil {
			return fmt.Errorf("the broker's secret key: %w", err)
		}
	}
	server.Mechanisms, err = s.chooseMechanisms(config)
	if err != nil {
		return err
	}
	for _, user := range cmp.Or(config.Access, &Access{}).Users {
		if len(user.CurveKeys) > 0 && config.Stock.CurveKey == "" {
			return fmt.Errorf("user %q has a CURVE key, and the broker has none of its own", user.Name)
		}
		if len(user.CurveKeys) > 0 && s.offers(zmtp.Curve) || len(user.Tokens) > 0 && s.offers(zmtp.Plain) {
			s.stockUsers = append(s.stockUsers, user.grant())
		}
	}
	return s.setTapLogins(config.Stock)
}

func (s *security) offers(mechanism zmtp.Mechanism) bool {
	return slices.Contains(s.gate.Stock.Mechanisms, mechanism)
}

func (s *security) chooseMechanisms(config Config) (chosen []zmtp.Mechanism, err error) {
	hasKey := config.Stock.CurveKey != ""
	switch {
	case len(config.Stock.Mechanisms) > 0:
	case hasKey:
		return []zmtp.Mechanism{zmtp.Curve}, nil
	case config.TLS == nil && config.Access != nil && len(config.Access.Users) > 0:
		return []zmtp.Mechanism{zmtp.Null, zmtp.Plain}, nil
	default:
		return []zmtp.Mechanism{zmtp.Null}, nil
	}
	for _, name := range config.Stock.Mechanisms {
		mechanism := zmtp.Mechanism(strings.ToUpper(strings.TrimSpace(name)))
		switch {
		case !slices.Contains([]zmtp.Mechanism{zmtp.Null, zmtp.Plain, zmtp.Curve}, mechanism):
			return nil, fmt.Errorf("%q is not a mechanism for stock ports; use null, plain or curve", name)
		case mechanism == zmtp.Curve && !hasKey:
			return nil, fmt.Errorf("the mechanism %q needs a secret key for the broker", name)
		case mechanism == zmtp.Plain && s.demandsCertificates():
			return nil, fmt.Errorf("the mechanism %q would let a token in without the certificate that mutual TLS demands", name)
		}
		chosen = append(chosen, mechanism)
	}
	return slices.Compact(slices.Sorted(slices.Values(chosen))), nil
}

func (s *security) setTapLogins(stock Stock) error {
	taps, err := stock.tapAddresses()
	if err != nil {
		return err
	}
	s.taps = map[string]zmtp.Client{}
	// The entry for every tap comes first in this order, so that a tap's own replaces it.
	for _, at := range slices.Sorted(maps.Keys(stock.TapLogins)) {
		client, err := stock.TapLogins[at].client(s.gate.Stock)
		if err != nil {
			return fmt.Errorf("the login for %s: %w", cmp.Or(at, "every tap"), err)
		}
		chosen := taps
		if at != "" {
			parsed, err := address.Parse(at)
			if err != nil || !slices.Contains(taps, parsed.String()) {
				return fmt.Errorf("there is a login for %q, which is not among the taps", at)
			}
			chosen = []string{parsed.String()}
		}
		for _, tap := range chosen {
			s.taps[tap] = client
		}
	}
	return nil
}

func (l TapLogin) client(own zmtp.Server) (client zmtp.Client, err error) {
	switch plain := l.Name != "" || l.Password != ""; {
	case plain && l.ServerKey != "":
		err = errors.New("it has both a CURVE key and a PLAIN password, and a socket takes only one")
	case max(len(l.Name), len(l.Password)) > zmtp.MaxPlainBytes:
		err = fmt.Errorf("a PLAIN name or password may have %d bytes", zmtp.MaxPlainBytes)
	case plain:
		client = zmtp.Client{Mechanism: zmtp.Plain, Name: l.Name, Password: l.Password}
	case l.ServerKey != "":
		client = zmtp.Client{Mechanism: zmtp.Curve, Secret: own.Secret, FrameBytes: own.FrameBytes}
		client.ServerKey, err = curvekey.Parse(l.ServerKey)
	}
	return client, err
}

// checkPort refuses a stock port that no socket could use. Such a port would silently carry nothing.
func (s *security) checkPort(port machine.Port) error {
	useful := func(grant access.Grant) bool { return grant.MayUse(port) }
	switch {
	case useful(s.policy.Port(port)), port != machine.Tap && slices.ContainsFunc(s.stockUsers, useful):
		return nil
	case port == machine.Tap:
		return fmt.Errorf("%w: clients must log in and a tap is no user, so the tap port needs permissions of its own", ErrInvalid)
	}
	return fmt.Errorf("%w: clients must log in, and no user who may use the %s port can do so with its mechanisms %v, so it needs permissions of its own",
		ErrInvalid, port, s.gate.Stock.Mechanisms)
}

// stockExposure says whether a socket may use a stock port with no name, and whether every socket is encrypted.
func (s *security) stockExposure(port machine.Port) (anonymous, encrypted bool) {
	takesUnnamed := s.offers(zmtp.Null) || s.offers(zmtp.Curve) || s.gate.Users == nil
	anonymous = takesUnnamed && s.policy.Port(port).MayUse(port)
	return anonymous, !s.offers(zmtp.Plain)
}
