package wire

import "example.com/tandem/model/access"

// The frames by which a publisher of many topics is spared the wait for each Reply, in routing mode.
const (
	KindIntend Kind = iota + 44
	KindPermit
)

// MaxPrefixes bounds the prefixes of an Intend.
const MaxPrefixes = 8

// Intend says that the client expects to publish on new topics that begin with any of some
// prefixes. It replaces the connection's last Intend, and with no prefixes it ends that.
type Intend struct {
	// Number rises with each Intend, and is repeated in the Permit.
	Number   uint64
	Prefixes []string
}

func (*Intend) Kind() Kind { return KindIntend }

func (f *Intend) Fields(c *Codec) {
	Uint(c, &f.Number)
	List(c, &f.Prefixes, (*Codec).String)
}

// Permit answers an Intend, and is sent again when the answer changes. A batch on a topic
// that is within it may follow the topic's Register at once.
type Permit struct {
	Number uint64
	Within access.Bounds
}

func (*Permit) Kind() Kind { return KindPermit }

func (f *Permit) Fields(c *Codec) {
	Uint(c, &f.Number)
	c.Bounds(&f.Within)
}
