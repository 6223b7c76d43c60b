package access

import "example.com/tandem/model/machine"

// Stock returns the grant of a stock socket: its user's if it has logged in, and otherwise its port's.
func (p *Policy) Stock(port machine.Port, user string) Grant {
	if user == "" {
		return p.Port(port)
	}
	return p.User(user)
}

// MayUse reports whether the holder has any of the rights that a stock port is for.
func (g Grant) MayUse(port machine.Port) bool {
	if port == machine.XPub {
		return !g.Subscribe.IsEmpty()
	}
	return !g.Publish.IsEmpty()
}
