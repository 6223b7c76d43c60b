package guarantee

// Exemption names a case in which a checker does not hold the product to a
// guarantee, because no protocol could keep it there. The manual gives the
// argument for each, under its name.
type Exemption string

var exemptions []Exemption

// NewExemption declares an exemption. Call it to initialize a package's variable.
func NewExemption(name string) Exemption {
	exemptions = append(exemptions, Exemption(name))
	return Exemption(name)
}

// Tally counts how often each exemption has excused something.
type Tally map[Exemption]int

// NewTally returns a tally that lists every exemption, as unused.
func NewTally() Tally {
	t := Tally{}
	for _, x := range exemptions {
		t[x] = 0
	}
	return t
}

// Excuses counts a use of x if it applies, and returns applies. A checker asks last of
// all, so that the count is of things that would otherwise have been violations.
func (t Tally) Excuses(x Exemption, applies bool) bool {
	if applies {
		t[x]++
	}
	return applies
}
