package cluster

import (
	pb "go.etcd.io/raft/v3/raftpb"

	"example.com/tandem/model/wire"
)

// The frames between members.
const (
	KindGreeting wire.Kind = iota + 104
	KindRaft
	KindPage
	KindStored
)

// Version is that of the members' protocol. The commands in their log follow the ledger's format.
const Version = 1

// Greeting is the first frame each way.
type Greeting struct {
	Version       uint64
	Name, Address string
	ID            uint64
	Origin        Origin
	// Roster is empty if the sender is blank: it has yet to be sent the state.
	Roster Roster
	// Format is the newest ledger format that the sender knows, or zero if it knows only the first.
	Format uint64
	// Pieces says that the sender takes large frames in pieces. It needs a Format.
	Pieces bool
}

func (*Greeting) Kind() wire.Kind { return KindGreeting }

func (f *Greeting) Fields(c *wire.Codec) {
	wire.Uint(c, &f.Version)
	c.String(&f.Name)
	c.String(&f.Address)
	wire.Uint(c, &f.ID)
	originFields(c, &f.Origin)
	rosterFields(c, &f.Roster)
	if c.More(f.Format != 0 || f.Pieces) {
		wire.Uint(c, &f.Format)
		if c.Later() {
			c.Bool(&f.Pieces)
		}
	}
}

// Raft is one of Raft's messages, from and to the IDs in the greetings.
type Raft struct {
	Type                         uint8
	Term, LogTerm, Index, Commit uint64
	Reject                       bool
	RejectHint                   uint64
	Context                      []byte
	Entries                      []Entry
	// Room is what a follower's disk will have once its log has been applied, from 1 to
	// AmpleRoom. It is zero in other messages, and from a member that does not report it.
	Room int64
}

// Entry is an entry of the log. Its index follows from where it stands.
type Entry struct {
	Type uint8
	Term uint64
	Data []byte
}

func entryFields(c *wire.Codec, e *Entry) {
	wire.Uint(c, &e.Type)
	wire.Uint(c, &e.Term)
	c.Bytes(&e.Data)
}

// entryHeadFields encodes all that comes before the bytes of an entry's data.
func entryHeadFields(c *wire.Codec, e *Entry) {
	wire.Uint(c, &e.Type)
	wire.Uint(c, &e.Term)
	wire.Uint(c, new(len(e.Data)))
}

func entryOf(e *pb.Entry) Entry { return Entry{uint8(e.GetType()), e.GetTerm(), e.GetData()} }

func (e *Entry) at(index uint64) *pb.Entry {
	return &pb.Entry{Type: new(pb.EntryType(e.Type)), Term: new(e.Term), Index: &index, Data: e.Data}
}

func (*Raft) Kind() wire.Kind { return KindRaft }

func (f *Raft) Fields(c *wire.Codec) {
	f.headFields(c)
	wire.List(c, &f.Entries, entryFields)
	wire.Trailing(c, &f.Room)
}

func (f *Raft) headFields(c *wire.Codec) {
	wire.Uint(c, &f.Type)
	wire.Uint(c, &f.Term)
	wire.Uint(c, &f.LogTerm)
	wire.Uint(c, &f.Index)
	wire.Uint(c, &f.Commit)
	c.Bool(&f.Reject)
	wire.Uint(c, &f.RejectHint)
	c.Bytes(&f.Context)
}

func frameOf(m *pb.Message) *Raft {
	f := &Raft{
		Type: uint8(m.GetType()), Term: m.GetTerm(), LogTerm: m.GetLogTerm(), Index: m.GetIndex(), Commit: m.GetCommit(),
		Reject: m.GetReject(), RejectHint: m.GetRejectHint(), Context: m.GetContext(), Entries: make([]Entry, len(m.GetEntries())),
	}
	for i, e := range m.GetEntries() {
		f.Entries[i] = entryOf(e)
	}
	return f
}

func (f *Raft) message(from, to uint64) *pb.Message {
	m := &pb.Message{
		Type: new(pb.MessageType(f.Type)), From: &from, To: &to, Term: &f.Term, LogTerm: &f.LogTerm, Index: &f.Index,
		Commit: &f.Commit, Reject: &f.Reject, RejectHint: &f.RejectHint, Context: f.Context,
	}
	for i := range f.Entries {
		m.Entries = append(m.Entries, f.Entries[i].at(f.Index+1+uint64(i)))
	}
	return m
}

// Page is a piece of a snapshot. The next is sent once this one is Stored.
type Page struct {
	// Transfer names the snapshot, and Number counts its pages from zero.
	Transfer, Number uint64
	// Term is the sender's. Index and LogTerm are the last entry in the state.
	Term, Index, LogTerm uint64
	Roster               Roster
	Pairs                []byte
	More                 bool
}

func (*Page) Kind() wire.Kind { return KindPage }

func (f *Page) Fields(c *wire.Codec) {
	wire.Uint(c, &f.Transfer)
	wire.Uint(c, &f.Number)
	wire.Uint(c, &f.Term)
	wire.Uint(c, &f.Index)
	wire.Uint(c, &f.LogTerm)
	rosterFields(c, &f.Roster)
	c.Bytes(&f.Pairs)
	c.Bool(&f.More)
}

// Stored answers a Page.
type Stored struct {
	Transfer uint64
	Refused  bool
}

func (*Stored) Kind() wire.Kind { return KindStored }

func (f *Stored) Fields(c *wire.Codec) {
	wire.Uint(c, &f.Transfer)
	c.Bool(&f.Refused)
}
