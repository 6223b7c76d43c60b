package raw

import (
	"slices"
	"time"

	"example.com/tandem/model/machine"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

// The pauses between a Stream's dials. They double while dials fail or connections are brief.
const (
	firstDialPause   = 20 * time.Millisecond
	longestDialPause = 500 * time.Millisecond
)

// Stream is a client's connection that carries bytes and knows no protocol. It has one
// connection at a time. Its hooks run on its process, so they wait while that is paused.
// Its methods may be called from the hooks and from outside.
type Stream struct {
	*machine.Env
	Node    *deploy.Node
	Process *world.Process

	// Redial has the stream dial the next address whenever a connection ends, other than by HangUp.
	Redial bool
	// OnOpen, if set, is called when a connection has been made.
	OnOpen func()
	// OnData is given the bytes that have come and are still unused, which it must not keep. It
	// returns the length of the first frame, or zero if that is incomplete, and is then called again.
	OnData func(unused []byte) (used int)
	// OnClose, if set, is called when the peer or the network has ended a connection.
	OnClose func(cause string)

	// Opened counts the connections that have been made. Address is that of the latest dial.
	Opened  int
	Address string
	// Heard is the true time at which the connection was made or last brought bytes.
	Heard time.Duration

	deployment *deploy.Deployment
	addresses  []string
	// conn is the connection or the dial, or zero if there is neither.
	conn           machine.ConnID
	open           bool
	openedAt       time.Duration
	dialAt         machine.Time
	dialPause      time.Duration
	unused, outbox []byte
}

// StartStream runs a stream on a new host. Its peers take it for the given user.
func StartStream(d *deploy.Deployment, name, user string) *Stream {
	s := &Stream{Env: machine.NewEnv(0), Node: d.AddNode(name), deployment: d, dialAt: machine.Never}
	s.Process = d.StartProcess(s.Node, world.Program{Machine: s, Identity: user})
	return s
}

// Addresses returns where the brokers listen for a kind of peer, beginning with the given
// broker, whose position is taken modulo their number.
func Addresses(d *deploy.Deployment, port machine.Port, first uint) (addresses []string) {
	for i := range uint(len(d.Brokers)) {
		addresses = append(addresses, d.Brokers[(first+i)%uint(len(d.Brokers))].Address(port))
	}
	return addresses
}

// Connect drops any present connection, and dials the addresses in turn until one answers.
func (s *Stream) Connect(addresses ...string) {
	s.Drop()
	s.addresses, s.dialPause, s.dialAt = slices.Clone(addresses), firstDialPause, s.Now
	s.WakeAt(s.dialAt)
}

// Open reports whether there is a connection.
func (s *Stream) Open() bool { return s.open && s.Process.Alive() }

// Send queues a copy of some bytes. It does nothing if there is no connection.
func (s *Stream) Send(data []byte) {
	if !s.open {
		return
	}
	if len(s.outbox) == 0 {
		s.emit(machine.Effect{Kind: machine.Wake, Conn: s.conn})
	}
	s.outbox = append(s.outbox, data...)
}

// Unsent returns how many queued bytes the socket has yet to take.
func (s *Stream) Unsent() int { return len(s.outbox) }

// SetReading stops or resumes the reading of the present connection.
func (s *Stream) SetReading(reading bool) {
	switch {
	case !s.open:
	case reading:
		s.emit(machine.Effect{Kind: machine.Resume, Conn: s.conn})
	default:
		s.emit(machine.Effect{Kind: machine.Pause, Conn: s.conn})
	}
}

// HangUp closes the connection after all that has been queued, and stops dialling.
func (s *Stream) HangUp() {
	if s.conn != 0 {
		s.Emit(machine.Effect{Kind: machine.Close, Conn: s.conn, Data: s.outbox})
	}
	s.forget()
	s.Process.Do(func() {})
}

// Drop is HangUp without what has been queued.
func (s *Stream) Drop() {
	s.outbox = nil
	s.HangUp()
}

// GiveUp drops a connection that has gone silent, and dials the next address.
func (s *Stream) GiveUp() {
	s.Drop()
	s.dialLater()
}

func (s *Stream) emit(effect machine.Effect) {
	s.Emit(effect)
	s.Process.Do(func() {})
}

func (s *Stream) forget() {
	s.conn, s.open, s.dialAt, s.unused, s.outbox = 0, false, machine.Never, nil, nil
}

func (s *Stream) dialLater() {
	if s.deployment.Now()-s.openedAt > longestDialPause && s.Heard > s.openedAt {
		s.dialPause = firstDialPause
	}
	s.openedAt, s.dialAt = s.deployment.Now(), s.Process.Now().Add(s.dialPause)
	s.dialPause = min(2*s.dialPause, longestDialPause)
	s.WakeAt(s.dialAt)
}

// Handle implements machine.Machine.
func (s *Stream) Handle(now machine.Time, event machine.Event) {
	s.Now = now
	switch {
	case event.Kind == machine.Tick:
		s.ClearAlarm()
		if s.Due(s.dialAt) {
			s.Address, s.addresses = s.addresses[0], append(s.addresses[1:], s.addresses[0])
			s.conn, s.dialAt = s.Dial(machine.Native, s.Address), machine.Never
		}
	case event.Conn != s.conn:
	case event.Kind == machine.Connected:
		s.open, s.openedAt, s.Heard = true, s.deployment.Now(), s.deployment.Now()
		s.Opened++
		if s.OnOpen != nil {
			s.OnOpen()
		}
	case event.Kind == machine.Received:
		s.receive(event.Data)
	case event.Kind == machine.Closed:
		s.closed(event.Cause)
	}
}

func (s *Stream) receive(data []byte) {
	s.Heard, s.unused = s.deployment.Now(), append(s.unused, data...)
	for conn := s.conn; len(s.unused) > 0; {
		used := s.OnData(s.unused)
		if used == 0 || s.conn != conn {
			return
		}
		s.unused = s.unused[used:]
	}
}

func (s *Stream) closed(cause string) {
	wasOpen := s.open
	s.forget()
	if s.Redial || !wasOpen {
		s.dialLater()
	}
	if wasOpen && s.OnClose != nil {
		s.OnClose(cause)
	}
}

// PollSend implements machine.Machine. It gives a little at a time, so that Drop can cut a frame.
func (s *Stream) PollSend(_ machine.Time, conn machine.ConnID, out *machine.Outgoing) {
	const writeBytes = 8 << 10
	out.Reset()
	if conn == s.conn {
		size := min(len(s.outbox), writeBytes)
		out.Buffer, s.outbox = append(out.Buffer, s.outbox[:size]...), s.outbox[size:]
	}
}
