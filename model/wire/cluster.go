package wire

// The frames that clients and operators exchange with a cluster. Those between
// members are in model/cluster, which a client does not link.
const (
	KindMembers Kind = iota + 96
	KindWatch
	KindOperate
	KindOperated
	KindFetch
	KindFetched
)

// Members says where a cluster is served. It is a member's first frame to a
// client, and is sent again whenever it changes.
type Members struct {
	// Term rises with each election.
	Term uint64
	// Leader is the leader's address, if the sender knows of one.
	Leader    string
	Addresses []string
	// Refusal is why there is no leader, once that has lasted.
	Refusal string
}

func (*Members) Kind() Kind { return KindMembers }

func (f *Members) Fields(c *Codec) {
	Uint(c, &f.Term)
	c.String(&f.Leader)
	List(c, &f.Addresses, (*Codec).String)
	c.String(&f.Refusal)
}

// Watch, in place of Hello, asks for Members and nothing else.
type Watch struct{}

func (*Watch) Kind() Kind { return KindWatch }

func (*Watch) Fields(*Codec) {}

// Operation is what an operator asks of a cluster. Each may be repeated.
type Operation uint8

// The operations, each with the fields of Operate that it reads.
const (
	ShowMembers  Operation = iota + 1
	AddMember              // Name, Address
	RemoveMember           // Name
)

// Operate, in place of Hello, is an operator's request.
type Operate struct {
	Operation     Operation
	Name, Address string
}

func (*Operate) Kind() Kind { return KindOperate }

func (f *Operate) Fields(c *Codec) {
	Uint(c, &f.Operation)
	c.String(&f.Name)
	c.String(&f.Address)
}

// Operated answers Operate with the cluster's status, as the sender sees it.
type Operated struct{ JSON string }

func (*Operated) Kind() Kind { return KindOperated }

func (f *Operated) Fields(c *Codec) { c.String(&f.JSON) }

// Fetch asks for the next page of a backup. The first takes the place of Hello.
type Fetch struct{}

func (*Fetch) Kind() Kind { return KindFetch }

func (*Fetch) Fields(*Codec) {}

// Fetched is a page of a backup: a machine.Batch of Puts, in the order of keys.
type Fetched struct {
	Pairs []byte
	More  bool
}

func (*Fetched) Kind() Kind { return KindFetched }

func (f *Fetched) Fields(c *Codec) {
	c.Bytes(&f.Pairs)
	c.Bool(&f.More)
}
