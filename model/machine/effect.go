package machine

import "time"

// EffectKind says what the driver must do.
type EffectKind uint8

// The kinds of effect, each with the fields that it sets.
const (
	// Dial (Conn, Port, Address, Peer, Secure, Timeout) is answered by Connected or
	// Closed. Peer is the ID of the client that is meant, or zero for a broker:
	// only a broker is shown credentials. Secure asks for an encrypted link to
	// that client, on which both ends prove their IDs. The dial fails once the peer
	// has been silent for Timeout, or if that is zero for a time of the driver's.
	Dial EffectKind = iota + 1
	// Listen (Address) opens a Native port and is answered by Listening or
	// ListenFailed. Port number 0 asks for any free one.
	Listen
	// Wake (Conn) says that PollSend has bytes for the connection.
	Wake
	// Close (Conn, Data) ends a connection or a dial. The driver finishes the
	// write in progress, writes Data, and closes so that the peer can read
	// both. It gives up on that after a short linger. No event answers it.
	Close
	// Notify (Token) says that something a caller may be waiting for has
	// changed. What the token stands for is up to each machine.
	Notify
	// Log (Level, Text, Attrs) is a line for the operator.
	Log
	// Covered (Text) names a rare branch that was just taken, so that a sweep
	// can show that it covers them all. Real drivers ignore it.
	Covered
	// Disk (Disk) asks something of the store and is answered by DiskDone.
	Disk
	// Post (Token, Address, Data, Attrs, Timeout) sends Data to an HTTP URL, follows no redirect,
	// and is answered by Posted. Attrs are the headers. If it is nil, Data is sent as JSON.
	Post
	// Pause (Conn) stops reading a connection, after one more read at most. It is
	// the only way to push back on a peer that knows nothing of credit.
	Pause
	// Resume (Conn) undoes Pause.
	Resume
	// Check (Token, Check) compiles a schema and checks payloads, and is answered by Checked.
	Check
)

// HandshakeSteps bounds the round trips that open a connection: one for the name,
// one for TCP, up to two for TLS or CURVE and two for ZMTP.
const HandshakeSteps = 6

// Level is a log line's severity, with log/slog's values.
type Level int8

// The levels.
const (
	Debug Level = -4
	Info  Level = 0
	Warn  Level = 4
)

// Effect is an output to the world. Its slices are the driver's to keep.
type Effect struct {
	Kind    EffectKind
	Port    Port
	Level   Level
	Secure  bool
	Conn    ConnID
	Peer    uint64
	Token   uint64
	Address string
	Data    []byte
	Text    string
	Attrs   []string // keys and values in turn
	Timeout time.Duration
	Disk    *DiskRequest
	// Recordings hold a digest of each effect's JSON, which this field must not change if it is nil.
	Check *CheckRequest `json:",omitempty"`
}
