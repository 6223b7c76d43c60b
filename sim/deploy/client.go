package deploy

import (
	"errors"
	"slices"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/sim/world"
)

// Client drives one incarnation of a client, with callbacks in the place of
// calls that block. Its methods must be called on its process: from one of the
// callbacks, or through Do or After.
type Client struct {
	*world.Process
	Model *client.Client
	// Program may be changed between NewClient and Start.
	Program world.Program

	// Wall, if set, gives the time stamps of the messages that Publish takes.
	Wall func() time.Duration
	// OnEvent, if set, is given the events that concern the client as a whole.
	OnEvent func(message.Event)
	// OnNotify, if set, is called after each of the model's notifications has been handled.
	OnNotify func()

	deployment *Deployment
	results    map[client.CallID]func(client.Result)
	watchers   map[client.CallID]func()
	outbox     []*publish
	closed     bool
}

// publish is a call of Publish that waits for its turn, its topic or room.
type publish struct {
	message *message.Message
	done    func(sequence uint64, err error)
}

// NewClient returns a client with the given settings, which are usually
// Config.Client, and a seed of its own.
func (d *Deployment) NewClient(config client.Config) *Client {
	config.Seed, config.Brokers = d.Config.Seeds.Uint64(), slices.Clone(config.Brokers)
	live := &d.Config.Server.Live
	if live.Access != nil && config.ID == 0 {
		config.ID = message.PeerID(config.Seed | access.KeyedBit)
	}
	c := &Client{
		Model: must(client.New(config)), deployment: d,
		results: map[client.CallID]func(client.Result){}, watchers: map[client.CallID]func(){},
	}
	c.Program = world.Program{Machine: c.Model, Name: config.Name, Identity: d.Config.User, Notify: c.notified}
	if live.Access != nil || live.Terms.Secured {
		c.Program.Peer = uint64(c.Model.ID())
	}
	return c
}

// Start runs the client on a node, and returns it.
func (c *Client) Start(n *Node) *Client {
	c.Process = c.deployment.StartProcess(n, c.Program)
	return c
}

// Running reports whether the client has neither died nor closed.
func (c *Client) Running() bool { return c.Alive() && !c.closed }

// Call starts a call, whose result goes to done unless that is nil. The process
// exits when a Close returns.
func (c *Client) Call(call client.Call, done func(client.Result)) client.CallID {
	id := c.Model.Start(c.Now(), call)
	c.results[id] = func(result client.Result) {
		c.closed = c.closed || call.Op == client.OpClose
		if done != nil {
			done(result)
		}
		if call.Op == client.OpClose {
			c.Exit()
		}
	}
	return id
}

// PublishConfirmed starts a confirmed publish, whose result goes to done, and returns
// its call. If the model will not take the message, done gets that error at once.
func (c *Client) PublishConfirmed(m *message.Message, wall time.Duration, options durable.PublishOptions, done func(client.Result)) client.CallID {
	id, err := c.Model.PublishConfirmed(c.Now(), m, int64(wall), options)
	if err != nil {
		done(client.Result{Err: err})
	} else {
		c.results[id] = done
	}
	return id
}

// Watch calls ready whenever a subscription or a consumer may have something new.
func (c *Client) Watch(id client.CallID, ready func()) { c.watchers[id] = ready }

// Subscribe starts a subscription, and gives take each delivery as soon as there is one.
func (c *Client) Subscribe(call client.Call, done func(client.Result), take func(*client.Delivery)) (id client.CallID) {
	read := func() {
		var delivery client.Delivery
		for c.Model.Next(c.Now(), id, &delivery) == nil {
			take(&delivery)
		}
	}
	call.Op = client.OpSubscribe
	id = c.Call(call, func(result client.Result) {
		done(result)
		read()
	})
	c.Watch(id, read)
	return id
}

// Publish publishes m after all that it was given before, and then calls done,
// which may be at once. While the message waits, cancel fails it with ErrCanceled.
func (c *Client) Publish(m *message.Message, done func(sequence uint64, err error)) (cancel func()) {
	p := &publish{m, done}
	c.outbox = append(c.outbox, p)
	if len(c.outbox) == 1 {
		c.flushOutbox()
	}
	return func() {
		if i := slices.Index(c.outbox, p); i >= 0 {
			c.outbox = slices.Delete(c.outbox, i, i+1)
			done(0, client.ErrCanceled)
			c.flushOutbox()
		}
	}
}

// Post is Publish for code that does not run on the client's process.
func (c *Client) Post(m *message.Message, done func(sequence uint64, err error)) {
	c.outbox = append(c.outbox, &publish{m, done})
	if len(c.outbox) == 1 {
		c.Do(c.flushOutbox)
	}
}

// Waiting returns how many messages the model has yet to take.
func (c *Client) Waiting() int { return len(c.outbox) }

func (c *Client) flushOutbox() {
	for more := true; more && len(c.outbox) > 0; {
		var wall time.Duration
		if c.Wall != nil {
			wall = c.Wall()
		}
		p := c.outbox[0]
		sequence, confirm, err := c.Model.Publish(c.Now(), p.message, int64(wall))
		if errors.Is(err, client.ErrWait) {
			return
		}
		c.outbox = c.outbox[1:]
		// If done publishes into an empty outbox, that call does the flushing.
		more = len(c.outbox) > 0
		if confirm != 0 {
			c.results[confirm] = func(result client.Result) { p.done(result.ID.Sequence, result.Err) }
		} else {
			p.done(sequence, err)
		}
	}
}

func (c *Client) notified(token uint64) {
	switch {
	case token == client.TokenResults:
		c.deliverEvents() // An event may qualify a result, so it goes first.
		for result, ok := c.Model.PollResult(); ok; result, ok = c.Model.PollResult() {
			if done := c.results[result.Call]; done != nil {
				delete(c.results, result.Call)
				done(result)
			}
		}
	case token == client.TokenEvents:
		c.deliverEvents()
	case token == client.TokenPublish:
		c.flushOutbox()
	case c.watchers[token] != nil:
		c.watchers[token]()
	}
	if c.OnNotify != nil {
		c.OnNotify()
	}
}

func (c *Client) deliverEvents() {
	if c.OnEvent == nil {
		return
	}
	for event, ok := c.Model.PollEvent(); ok; event, ok = c.Model.PollEvent() {
		c.OnEvent(event)
	}
}
