package stomp

import (
	"errors"
	"fmt"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway"
	"example.com/tandem/model/gateway/rabbit"
	"example.com/tandem/model/gateway/stomp/frame"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
)

// readAheadBytes is how much may wait behind a frame that is held up before the client is no longer read.
const readAheadBytes = 64 << 10

type state uint8

const (
	connecting state = iota // The first frame has yet to come.
	ready                   // The next frame may be carried out.
	calling                 // The present frame waits for the broker's answer.
	blocked                 // The present frame waits for space on the disk.
	ended
)

// client is one connection. It carries out one frame at a time, in order. A frame that needs an
// answer from the broker, such as a declaration, holds up those behind it. A SEND or an ACK does not.
type client struct {
	gateway *Gateway
	conn    *gateway.Conn
	state   state

	reader frame.Reader
	// input is what has yet to be read. It is only appended to, so the present frame's body stays valid.
	input []byte
	// frame is the one that is being carried out, or nil.
	frame *frame.Frame
	// advancing stops an answer that comes at once from starting the next frame within the present one.
	advancing bool

	// These are set by CONNECT.
	broker      *rabbit.Connection
	channel     *rabbit.Channel
	virtualHost string
	session     string
	// sendEvery and silenceLimit are zero if there are no heartbeats in that direction.
	sendEvery, silenceLimit time.Duration

	acceptedAt, sentAt machine.Time
	receipts           receipts

	// subscriptions and cumulative are by consumer tag.
	subscriptions map[string]*subscription
	// cumulative has the delivery tags, in order, that subscriptions with ack:client have yet to answer.
	cumulative map[string][]uint64
	// subscribing holds messages back, so that none passes the RECEIPT of its SUBSCRIBE.
	subscribing bool
	// declared has the queues whose settings this client has been found to agree with.
	declared map[string]bool

	transactions     map[string]*transaction
	transactionBytes int
}

func newClient(g *Gateway, conn *gateway.Conn) *client {
	conn.Env.WakeAt(conn.Env.Now.Add(connectTime))
	return &client{
		gateway: g, conn: conn, reader: frame.Reader{MaxBodyBytes: maxConnectBodyBytes}, acceptedAt: conn.Env.Now,
		subscriptions: map[string]*subscription{}, cumulative: map[string][]uint64{},
		declared: map[string]bool{}, transactions: map[string]*transaction{},
	}
}

// Receive implements gateway.Handler.
func (c *client) Receive(data []byte) {
	c.input = append(c.input, data...)
	c.advance()
}

func (c *client) stalled() bool {
	return c.state > ready || c.state == ready && (c.broker.Held() || c.receipts.full())
}

// advance carries out frames until one has to wait or none is left.
func (c *client) advance() {
	if c.advancing {
		return
	}
	c.advancing = true
	if c.state == blocked {
		c.state = ready
		c.report(c.dispatch())
	}
	for {
		for !c.stalled() && c.next() {
			c.report(c.dispatch())
		}
		if c.state != ready || !c.receipts.awaitSync() {
			break
		}
		// One sync serves the receipts of all the ACKs that came together.
		c.sync(func() {})
	}
	c.advancing = false
	c.rest()
}

// next reads a frame, and reports whether there was one.
func (c *client) next() bool {
	f, used, err := c.reader.Next(c.input)
	c.frame, c.input = f, c.input[used:]
	if len(c.input) == 0 {
		c.input = nil
	}
	c.report(err)
	return f != nil
}

// rest follows each round of frames.
func (c *client) rest() {
	if c.state == ended {
		return
	}
	if c.broker != nil {
		c.broker.Flush()
	}
	switch {
	case !c.conn.Closed():
		c.conn.Hold(c.stalled() && len(c.input) >= readAheadBytes)
	case c.state == blocked:
		// A full disk may last, and nobody is left to wait for it.
		c.gateway.abandonedBytes += uint64(len(c.frame.Body))
		c.release()
	case !c.stalled():
		c.release()
	}
}

func (c *client) dispatch() error {
	command := c.frame.Command
	if c.state == connecting {
		return c.connect()
	}
	if (command == "SEND" || command == "COMMIT" && c.commitSends()) && c.broker.Blocked() {
		c.state = blocked
		return nil
	}
	switch command {
	case "SEND":
		return c.send()
	case "ACK":
		return c.settle(durable.Ack)
	case "NACK":
		if requeue, found := c.flag("requeue"); found && !requeue {
			return c.settle(durable.Reject)
		}
		return c.settle(durable.Requeue)
	case "SUBSCRIBE":
		return c.subscribe()
	case "UNSUBSCRIBE":
		return c.unsubscribe()
	case "BEGIN":
		return c.begin()
	case "COMMIT":
		return c.commit()
	case "ABORT":
		return c.abort()
	case "DISCONNECT":
		return c.disconnect()
	case "CONNECT", "STOMP":
		return fatalf("Illegal command", "The connection has already been made\n")
	}
	return refusef("Bad command", "Could not interpret command %.80q\n", command)
}

// await holds the client's frames until the function that it returns is given the broker's answer.
// That function then reports the error, or else goes on with the present frame.
func (c *client) await(then func() error) func(error) {
	c.state = calling
	return func(err error) {
		if c.state == ended {
			return
		}
		wasAdvancing := c.advancing
		c.state, c.advancing = ready, true
		if err == nil {
			err = then()
		}
		c.report(err)
		c.advancing = wasAdvancing
		c.advance()
	}
}

// finish is how most frames go on after their last call.
func (c *client) finish() error {
	c.acknowledge()
	return nil
}

// flag reads a header that is true or false. Python's clients write those with capitals.
func (c *client) flag(name string) (value, found bool) {
	text := c.frame.Get(name)
	value = text == "true" || text == "True"
	return value, value || text == "false" || text == "False"
}

func (c *client) write(f *frame.Frame) {
	if !c.conn.Closed() {
		c.conn.Out, c.sentAt = frame.Append(c.conn.Out, c.reader.Version, f), c.conn.Env.Now
		c.conn.Wake()
	}
}

// Wake implements rabbit.Handler.
func (c *client) Wake() {
	c.conn.Wake()
	c.advance()
}

// Ended implements rabbit.Handler.
func (c *client) Ended(err error) { c.fail(err, nil) }

// Regrant implements gateway.Handler.
func (c *client) Regrant() {
	if c.broker != nil {
		c.broker.Regrant(c.conn.Peer.Grant)
	}
}

// Closed implements gateway.Handler. Many programs send and hang up at once, so the frames that
// have arrived are still carried out, unless it is the broker that is ending the connection.
func (c *client) Closed(cause error) {
	switch {
	case c.state == ended:
	case errors.Is(cause, durable.ErrUnavailable), errors.Is(cause, message.ErrDenied), errors.Is(cause, message.ErrLimit):
		c.gateway.errors++
		c.conn.Out = frame.Append(c.conn.Out, c.reader.Version, asProblem(cause).frame())
		c.release()
	default:
		c.advance()
	}
}

func (c *client) close(cause error) {
	c.release()
	c.conn.Close(cause)
}

// release gives back what the client holds. Its open transactions come to nothing.
func (c *client) release() {
	if c.state == ended {
		return
	}
	c.gateway.abandonedBytes += uint64(len(c.input) - frame.Padding(c.input))
	c.state, c.input = ended, nil
	c.gateway.clients.Delete(c)
	if c.broker != nil {
		c.broker.Close()
	}
}

// Tick implements gateway.Handler.
func (c *client) Tick() {
	env := c.conn.Env
	switch {
	case c.state == connecting && env.Due(c.acceptedAt.Add(connectTime)):
		c.fail(fatalf("Bad CONNECT", "No CONNECT frame came within %v\n", connectTime), nil)
	case c.silenceLimit > 0 && c.conn.Silent(c.silenceLimit):
		env.Cover("stomp.silent")
		c.close(fmt.Errorf("no heartbeat for %v", c.silenceLimit))
	case c.sendEvery > 0 && env.Due(c.sentAt.Add(c.sendEvery)):
		if len(c.conn.Out) == 0 {
			c.conn.Send([]byte{'\n'})
		}
		c.sentAt = env.Now
		env.WakeAt(c.sentAt.Add(c.sendEvery))
	}
}
