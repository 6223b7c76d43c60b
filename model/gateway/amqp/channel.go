package amqp

import (
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/rabbit"
	"example.com/tandem/model/machine"
)

// channel implements rabbit.ChannelHandler.
type channel struct {
	connection *connection
	number     uint16
	// session is nil once the broker has closed the channel, and waits for the client's answer.
	session *rabbit.Channel
	// crossed says that the client closed it too. Some clients then use its number again without answering.
	crossed bool
	// method is the last that the client sent, and so the cause of any error.
	method codec.MethodID
	// lastQueue is what an empty name stands for.
	lastQueue string
	content   content

	// transaction is nil unless the client has selected transactions, and confirmed is nil unless it has selected confirms.
	transaction *rabbit.Transaction
	confirmed   func(error)
	// results counts the publishes that have had theirs, and told those of which the client has been told.
	results, told uint64
}

func (c *connection) openChannel(number uint16, method codec.Method) error {
	switch _, opens := method.(*codec.ChannelOpen); {
	case !opens:
		return rabbit.Errorf(codec.ChannelError, "expected 'channel.open'")
	case c.state != open:
		return rabbit.Errorf(codec.ChannelError, "unexpected 'channel.open' before 'connection.open'")
	case number > c.channelMax:
		return rabbit.Errorf(codec.NotAllowed, "channel number %d is beyond the negotiated channel_max (%d)", number, c.channelMax)
	}
	ch := &channel{connection: c, number: number}
	ch.session = c.session.Open(ch)
	c.channels.Put(number, ch)
	c.send(number, &codec.ChannelOpenOk{})
	return nil
}

// handle takes a frame, and its method if it has one.
func (ch *channel) handle(frame codec.Frame, method codec.Method) {
	var err error
	switch {
	case ch.session == nil:
		err = ch.awaitCloseOk(method)
	case method == nil || ch.content.expected != 0:
		err = ch.assemble(frame)
	default:
		ch.method = method.ID()
		err = ch.carryOut(method)
	}
	if err != nil {
		ch.fail(err, ch.method)
	}
}

// awaitCloseOk discards what the client sent before it heard of the close.
func (ch *channel) awaitCloseOk(method codec.Method) error {
	switch c := ch.connection; method.(type) {
	case *codec.ChannelCloseOk:
		c.channels.Delete(ch.number)
	case *codec.ChannelClose:
		ch.crossed = true
		c.send(ch.number, &codec.ChannelCloseOk{})
	case *codec.ChannelOpen:
		if ch.crossed {
			return c.openChannel(ch.number, method)
		}
	}
	return nil
}

func (ch *channel) carryOut(method codec.Method) error {
	switch ch.method.Class {
	case codec.ClassBasic:
		return ch.basic(method)
	case codec.ClassExchange:
		return ch.exchange(method)
	case codec.ClassQueue:
		return ch.queue(method)
	case codec.ClassTx, codec.ClassConfirm:
		return ch.selectOrCommit(method)
	}
	switch m := method.(type) {
	case *codec.ChannelOpen:
		return rabbit.Errorf(codec.ChannelError, "second 'channel.open' seen")
	case *codec.ChannelClose:
		ch.close()
	case *codec.ChannelFlow:
		if !m.Active {
			return rabbit.Errorf(codec.NotImplemented, "active=false")
		}
		ch.reply(false, &codec.ChannelFlowOk{Active: true})
	case *codec.AccessRequest:
		ch.reply(false, &codec.AccessRequestOk{Ticket: 1})
	default:
		return ch.unexpected()
	}
	return nil
}

func (ch *channel) unexpected() error {
	return rabbit.Errorf(codec.CommandInvalid, "a client cannot send '%v' on a channel", ch.method)
}

func (ch *channel) reply(noWait bool, answer codec.Method) {
	if !noWait {
		ch.connection.send(ch.number, answer)
	}
}

// wait holds back the connection's further frames, until finish.
func (ch *channel) wait() { ch.connection.waitingFor = ch }

// finish ends the method that waits, with its answer or its error.
func (ch *channel) finish(err error, noWait bool, answer codec.Method) {
	if err != nil {
		ch.fail(err, ch.method)
		return
	}
	ch.reply(noWait, answer)
	ch.resume()
}

// await is wait, and returns a function that calls finish.
func (ch *channel) await(noWait bool, answer codec.Method) func(error) {
	ch.wait()
	return func(err error) { ch.finish(err, noWait, answer) }
}

func (ch *channel) resume() {
	c := ch.connection
	if c.waitingFor == ch {
		c.waitingFor = nil
	}
	if !c.processing {
		c.gateway.host.Later(c.process) // Package rabbit is calling, and may be in the middle of a change.
	}
}

func (ch *channel) close() {
	c := ch.connection
	ch.wait()
	ch.session.Finish(func() {
		c.appendConfirms()
		c.channels.Delete(ch.number)
		ch.finish(nil, false, &codec.ChannelCloseOk{})
	})
}

// fail closes the channel or, if the error is that grave, the connection.
func (ch *channel) fail(err error, method codec.MethodID) {
	c, refusal := ch.connection, rabbit.AsError(err)
	if refusal.Code.EndsConnection() {
		c.fail(refusal, method)
	} else {
		c.gateway.channelErrors++
		c.conn.Env.Log(machine.Debug, "channel closed", "remote", c.conn.Peer.Address, "cause", refusal.Error())
		ch.session.Close()
		ch.session, ch.transaction = nil, nil
		ch.forgetContent()
		c.appendConfirms()
		c.send(ch.number, &codec.ChannelClose{Code: refusal.Code, Text: replyText(refusal), Cause: method})
	}
	ch.resume()
}

func (ch *channel) selectOrCommit(method codec.Method) error {
	switch m := method.(type) {
	case *codec.ConfirmSelect:
		if ch.transaction != nil {
			return rabbit.Errorf(codec.PreconditionFailed, "cannot switch from tx to confirm mode")
		}
		ch.confirmed = ch.confirm
		ch.reply(m.NoWait, &codec.ConfirmSelectOk{})
	case *codec.TxSelect:
		if ch.confirmed != nil {
			return rabbit.Errorf(codec.PreconditionFailed, "cannot switch from confirm to tx mode")
		}
		if ch.transaction == nil {
			ch.transaction = ch.session.Begin()
		}
		ch.reply(false, &codec.TxSelectOk{})
	case *codec.TxCommit:
		if ch.transaction == nil {
			return errNotTransactional
		}
		ch.transaction.Commit(ch.await(false, &codec.TxCommitOk{}))
	case *codec.TxRollback:
		if ch.transaction == nil {
			return errNotTransactional
		}
		ch.transaction.Rollback()
		ch.reply(false, &codec.TxRollbackOk{})
	default:
		return ch.unexpected()
	}
	return nil
}

var errNotTransactional = rabbit.Errorf(codec.PreconditionFailed, "channel is not transactional")
