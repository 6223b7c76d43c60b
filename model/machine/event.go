package machine

// EventKind says what happened.
type EventKind uint8

// The kinds of event, each with the fields that it sets.
const (
	// Tick says that time has passed. A machine starts at its first Tick.
	Tick EventKind = iota + 1
	// Accepted (Conn, Port, Local, Remote, Identity, Credential, Peer) is a peer
	// that dialled in and finished its handshake.
	Accepted
	// Connected (Conn, Local, Remote, Identity) is a Dial that finished it.
	Connected
	// Received (Conn, Data) is the next bytes of the stream, cut anywhere.
	Received
	// Closed (Conn, Cause, Refusal) is a Dial that failed or a connection that
	// ended.
	Closed
	// Listening (Local) is a Listen that succeeded, with the bound address.
	Listening
	// ListenFailed (Cause) is a Listen that did not.
	ListenFailed
	// DiskDone (Disk) is the end of a Disk effect.
	DiskDone
	// Posted (Token, Cause, Data, Wall) is the end of a Post. Cause is empty on success.
	// Data has the digits of the status, if there was an answer, and Wall is when the
	// endpoint asks to be tried again, if it does.
	Posted
	// Clock (Wall) says what the wall clock reads. A broker's driver gives it
	// ahead of the first Tick, and again whenever that clock is stepped.
	Clock
	// Checked (Token, Check) is the end of a Check.
	Checked
)

// Refusal says that a Dial reached a peer and one of them turned the other down.
type Refusal uint8

// The kinds of refusal.
const (
	Untrusted Refusal = iota + 1 // a token or certificate was not accepted
	Crowded                      // the peer is at its limit of connections
)

// Event is an input from the world. Addresses are written tcp://host:port or
// ipc://path.
type Event struct {
	Kind     EventKind
	Port     Port
	Refusal  Refusal
	Conn     ConnID
	Data     []byte
	Local    string
	Remote   string
	Identity string // who the driver proved the peer to be; never a secret
	Peer     uint64 // the client ID whose key the peer proved to hold, or zero
	// Credential is the driver's number for the token or key that proved Identity, or zero.
	Credential uint64
	Cause      string
	Token      uint64
	Wall       int64       // Unix time in nanoseconds
	Disk       *DiskResult // the machine's to keep
	Check      *CheckResult
}
