package cluster

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"example.com/tandem/model/message"
)

const (
	// MaxMembers bounds a cluster, counting members that do not vote.
	MaxMembers = 9
	// maxAddressBytes keeps a whole roster within the limit on a connection's first frame.
	maxAddressBytes = 270
)

// Config is a member's settings. Start from DefaultConfig.
type Config struct {
	Name string
	// Members, of which only names and addresses are read, is the founders, or
	// where to look for the cluster. Once the disk has a roster, that counts.
	Members []Member
	// Bootstrap says that the cluster is new.
	Bootstrap bool
	// Election is how long a leader may be silent before it is replaced.
	Election time.Duration

	// RetainBytes is how much of the log is kept after it has been applied. A
	// member that is further behind is sent a snapshot.
	RetainBytes int
	// HoldBytes takes its place while a connected member needs older entries.
	HoldBytes int
	// PageBytes is the size of the pieces in which snapshots and entries travel.
	PageBytes int

	// OnlyFormat1 has the member act as a release that knows only the ledger's first format, and
	// reports neither its format nor its room, and takes no pieces. It is for the simulator.
	OnlyFormat1 bool
}

// DefaultConfig returns the settings of a member that has yet to be named.
func DefaultConfig() Config {
	return Config{Election: 600 * time.Millisecond, RetainBytes: 16 << 20, HoldBytes: 256 << 20, PageBytes: 1 << 20}
}

// Check returns an error that names the first unusable setting.
func (c Config) Check() error {
	var roster Roster
	for _, m := range c.Members {
		if err := roster.admits(m); err != nil {
			return err
		}
		roster.Members = append(roster.Members, m)
	}
	switch {
	case roster.named(c.Name) == nil:
		return fmt.Errorf("%w cluster: this broker's name, %q, is not among the members", message.ErrInvalid, c.Name)
	case c.Election < 10*time.Millisecond || c.Election > time.Minute:
		return fmt.Errorf("%w: the election timeout is %v; it must be from 10ms to 1m", message.ErrInvalid, c.Election)
	case c.RetainBytes < 1 || c.HoldBytes < c.RetainBytes || c.PageBytes < 1:
		return fmt.Errorf("%w: the sizes of the log and of a page must be positive", message.ErrInvalid)
	}
	return nil
}

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// admits returns why m cannot be added.
func (r *Roster) admits(m Member) error {
	switch {
	case !namePattern.MatchString(m.Name):
		return fmt.Errorf("%w member name %q: use up to 63 letters, digits, dots, hyphens and underscores", message.ErrInvalid, m.Name)
	case m.Address == "" || len(m.Address) > maxAddressBytes:
		return fmt.Errorf("%w: a member's address has from 1 to %d bytes", message.ErrInvalid, maxAddressBytes)
	case r.named(m.Name) != nil:
		return fmt.Errorf("%w: there is a member named %s, at %s", message.ErrInvalid, m.Name, r.named(m.Name).Address)
	case slices.ContainsFunc(r.Members, func(other Member) bool { return other.Address == m.Address }):
		return fmt.Errorf("%w: two members cannot both be at %s", message.ErrInvalid, m.Address)
	case len(r.Members) >= MaxMembers:
		return fmt.Errorf("%w: a cluster has at most %d members", message.ErrLimit, MaxMembers)
	}
	return nil
}
