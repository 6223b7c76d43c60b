package access

import (
	"fmt"
	"slices"

	"example.com/tandem/model/message"
)

// Login is how a connection proved who it is.
type Login struct {
	User string
	// Credential is the driver's number for the token or key that was shown, or zero for none.
	// A token keeps its number for as long as it stays in the settings.
	Credential uint64
}

// CheckLogin refuses a login that the driver accepted under earlier settings, and
// would not accept now.
func (p *Policy) CheckLogin(login Login) error {
	if p == nil || p.Credentials == nil {
		return nil
	}
	switch credentials, listed := p.Credentials[login.User]; {
	case slices.Contains(credentials, login.Credential):
		return nil
	case login.User == "":
		return fmt.Errorf("%w: the broker no longer takes anonymous clients", message.ErrDenied)
	case listed:
		return fmt.Errorf("%w: the broker no longer accepts this credential for user %s", message.ErrDenied, login.User)
	default:
		return fmt.Errorf("%w: user %s has been removed from the broker", message.ErrDenied, login.User)
	}
}

// SameRights reports whether two grants have the same rules, whatever their limits.
func (g Grant) SameRights(other Grant) bool {
	return g.Publish.Equal(other.Publish) && g.Subscribe.Equal(other.Subscribe) && g.Admin.Equal(other.Admin)
}
