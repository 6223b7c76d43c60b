package stomp

import (
	"slices"
	"strconv"
	"time"

	"example.com/tandem/model/gateway/stomp"
	"example.com/tandem/model/gateway/stomp/frame"
	"example.com/tandem/model/machine"
	"example.com/tandem/props/internal/raw"
)

const (
	heartbeat = time.Second
	// patience is how long a client bears a silent broker.
	patience = 3 * heartbeat
)

// client is what producers and workers share: a connection that is made again whenever it ends.
type client struct {
	*raw.Stream
	run     *run
	name    string
	version frame.Version
	stopped bool

	// connected is that of the present connection. So is awaited, which is what each receipt that has yet to come will prove.
	connected bool
	awaited   []awaited
	receipts  int

	// onConnected and onMessage may be nil.
	onConnected func()
	onMessage   func(*frame.Frame)
}

type awaited struct {
	id     string
	proven func()
}

func (r *run) newClient(name string, version frame.Version, member uint) *client {
	c := &client{Stream: raw.StartStream(r.Deployment, name, ""), run: r, name: name, version: version}
	c.Redial, c.OnOpen = true, c.connect
	c.OnData = r.frameReader(name, c.take)
	c.Connect(raw.Addresses(r.Deployment, machine.STOMP, member)...)
	c.beat()
	return c
}

// frameReader returns a Stream's OnData. It cuts the bytes as a WebSocket listener would.
func (r *run) frameReader(name string, take func(*frame.Frame)) func([]byte) int {
	return func(unused []byte) int {
		size := stomp.FrameBytes(unused)
		if size > 1 {
			reader := frame.Reader{Version: frame.V12, MaxBodyBytes: size}
			f, _, err := reader.Next(slices.Clone(unused[:size]))
			r.require(f != nil, Dialogue, name, "the broker sent %q, which is not a frame: %v", unused[:size], err)
			take(f)
		}
		return size
	}
}

func newFrame(command string, pairs ...string) *frame.Frame {
	f := &frame.Frame{Command: command}
	for pair := range slices.Chunk(pairs, 2) {
		f.Headers = append(f.Headers, frame.Header{Name: pair[0], Value: pair[1]})
	}
	return f
}

func (c *client) connect() {
	c.connected, c.awaited = false, nil
	beats := strconv.FormatInt(heartbeat.Milliseconds(), 10)
	first := frame.Append(nil, c.version, newFrame("CONNECT", "accept-version", c.version.String(), "heart-beat", beats+","+beats, "login", c.name, "passcode", "secret"))
	// The simulator has no driver to read the login.
	opening := stomp.Opening(first)
	c.run.require(opening.Complete && opening.Name == c.name && string(opening.Secret) == "secret", Dialogue, c.name, "its login is read as %+v", opening)
	c.Send(first)
}

func (c *client) ready() bool { return c.Open() && c.connected }

func (c *client) beat() {
	if c.stopped {
		return
	}
	if c.Open() && c.run.Now()-c.Heard > patience {
		c.GiveUp()
	}
	c.Send([]byte{'\n'})
	c.run.After(heartbeat, c.beat)
}

func (c *client) stop() {
	c.stopped = true
	c.HangUp()
}

// send asks for a receipt unless proven is nil.
func (c *client) send(f *frame.Frame, proven func()) {
	if proven != nil {
		c.receipts++
		id := strconv.Itoa(c.receipts)
		f.Headers, c.awaited = append(f.Headers, frame.Header{Name: "receipt", Value: id}), append(c.awaited, awaited{id, proven})
	}
	c.Send(frame.Append(nil, c.version, f))
}

func (c *client) take(f *frame.Frame) {
	switch f.Command {
	case "CONNECTED":
		c.connected = true
		if c.onConnected != nil {
			c.onConnected()
		}
	case "RECEIPT":
		id := f.Get("receipt-id")
		c.run.require(len(c.awaited) > 0 && c.awaited[0].id == id, Receipt, c.name, "receipt %s comes out of turn", id)
		proven := c.awaited[0].proven
		c.awaited = c.awaited[1:]
		proven()
	case "MESSAGE":
		c.onMessage(f)
	default:
		c.run.require(c.run.troubled && c.run.excuses(f), Dialogue, c.name, "it is sent %s %v: %s", f.Command, f.Headers, f.Body)
		c.connected = false
	}
}
