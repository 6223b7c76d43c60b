package broker

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/tandem/impl/internal/address"
	"example.com/tandem/impl/internal/trust"
	"example.com/tandem/model/access"
	"example.com/tandem/model/cluster"
	"example.com/tandem/model/message"
)

// Cluster makes a broker one of several that act as one. It needs Config.Data.
// Start then returns once the member has read its disk, whether or not there is
// a leader yet.
type Cluster struct {
	// Name is this broker's, among Members.
	Name string
	// Members gives, by name, the address at which members and clients reach each.
	Members map[string]string
	// Bootstrap founds the cluster, and is for each founder's first start only.
	Bootstrap bool
	// ElectionTimeout is how long a leader may be silent before it is replaced: 600 ms.
	ElectionTimeout time.Duration
	// LogBytes is how much of the log is kept for a member that is away: 16 MiB.
	// One that has missed more is sent a snapshot.
	LogBytes int

	// Token is shown to other members. The default is that of the first user
	// who may administer every topic.
	Token string
	// TLS is for dialling them. The default is Config.TLS, trusting its ClientCAs
	// if it has no RootCAs.
	TLS *tls.Config
}

func (c *Cluster) model() (*cluster.Config, error) {
	if c == nil {
		return nil, nil
	}
	m := cluster.DefaultConfig()
	m.Name, m.Bootstrap = c.Name, c.Bootstrap
	m.Election, m.RetainBytes = cmp.Or(c.ElectionTimeout, m.Election), cmp.Or(c.LogBytes, m.RetainBytes)
	m.HoldBytes = max(m.HoldBytes, m.RetainBytes)
	for _, name := range slices.Sorted(maps.Keys(c.Members)) {
		at, err := address.ParseRemote(c.Members[name])
		if err != nil {
			return nil, fmt.Errorf("member %q: %w", name, err)
		}
		m.Members = append(m.Members, cluster.Member{Name: name, Address: at})
	}
	return &m, nil
}

// dialer returns the credentials that a broker shows to its taps, and to the other members.
func (s *security) dialer(config Config) (trust.Dialer, error) {
	c := config.Cluster
	if c == nil {
		return trust.Dialer{Taps: s.taps}, nil
	}
	dialer := trust.Dialer{Token: trust.Token(c.Token), TLS: c.TLS.Clone(), Taps: s.taps}
	if c.TLS == nil && config.TLS != nil {
		dialer.TLS = config.TLS.Clone()
		dialer.TLS.RootCAs = cmp.Or(config.TLS.RootCAs, config.TLS.ClientCAs)
	}
	if c.Token != "" || s.gate.Users == nil || s.policy.User("").CheckAdmin(access.Everything) == nil {
		return dialer, nil
	}
	admins := slices.DeleteFunc(slices.Clone(config.Access.Users), func(user User) bool {
		onlyStock := len(user.Tokens) == 0 && len(user.CurveKeys) > 0
		return onlyStock || user.grant().CheckAdmin(access.Everything) != nil
	})
	if len(admins) == 0 {
		return dialer, fmt.Errorf("%w: members log in to one another, so a cluster needs a user who may administer every topic", message.ErrInvalid)
	}
	if len(admins[0].Tokens) > 0 {
		dialer.Token = trust.Token(admins[0].Tokens[0])
	}
	return dialer, nil
}
