package stomp

import (
	"slices"
	"strings"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/rabbit"
	"example.com/tandem/model/internal/ordered"
)

const (
	maxTransactions = 1024
	// maxTransactionBytes bounds the names and the receipts of a connection's open transactions.
	// Package rabbit has a limit on their messages.
	maxTransactionBytes = 16 << 20
)

// transaction is one that has begun. A client may have several, beside frames that are in none.
type transaction struct {
	work  *rabbit.Transaction
	size  int
	sends bool
	// receipts is those of its SENDs, which wait for the COMMIT.
	receipts []string
	// covered is what its answers have taken from client.cumulative, and an ABORT puts back.
	covered map[string][]uint64
}

func (c *client) transactionID() (string, error) {
	id, found := c.frame.Lookup("transaction")
	if !found {
		return "", refusef("Missing transaction", "%q must include a 'transaction' header\n", c.frame.Command)
	}
	return id, nil
}

// optionalTransaction returns the transaction that the present frame names, or nil if it names none.
func (c *client) optionalTransaction() (*transaction, error) {
	id, found := c.frame.Lookup("transaction")
	if found && c.transactions[id] == nil {
		return nil, refusef("Bad transaction", "Invalid transaction identifier: %.600q\n", id)
	}
	if !found {
		return nil, nil
	}
	return c.transactions[id], nil
}

func (c *client) begin() error {
	id, err := c.transactionID()
	switch {
	case err != nil:
		return err
	case c.transactions[id] != nil:
		return refusef("Bad transaction", "Transaction %.600q has already begun\n", id)
	case len(c.transactions) >= maxTransactions:
		return rabbit.Errorf(codec.ResourceError, "a connection may have at most %d open transactions", maxTransactions)
	}
	t := &transaction{work: c.channel.Begin(), covered: map[string][]uint64{}}
	c.transactions[strings.Clone(id)] = t
	if err := c.charge(t, len(id)); err != nil {
		return err
	}
	return c.finish()
}

func (c *client) charge(t *transaction, size int) error {
	t.size += size + entryBytes
	c.transactionBytes += size + entryBytes
	if c.transactionBytes > maxTransactionBytes {
		return rabbit.Errorf(codec.ResourceError, "a connection's open transactions may have at most %d bytes of names and receipts", maxTransactionBytes)
	}
	return nil
}

func (c *client) publishIn(t *transaction, m *rabbit.Message) error {
	if id, wanted := c.frame.Lookup("receipt"); wanted {
		t.receipts = append(t.receipts, strings.Clone(id))
		if err := c.charge(t, len(id)); err != nil {
			return err
		}
	}
	t.sends = true
	return t.work.Publish(m, false)
}

func (c *client) settleIn(t *transaction, consumerTag string, tags []uint64, cumulative bool, verdict durable.Verdict) error {
	if cumulative {
		t.covered[consumerTag] = append(t.covered[consumerTag], tags...)
	}
	for _, tag := range tags {
		if err := t.work.Settle(tag, false, verdict); err != nil {
			return err
		}
	}
	return c.finish()
}

// commitSends reports whether the present COMMIT needs space on the disk. One that only answers
// deliveries frees some, and so must not wait for it.
func (c *client) commitSends() bool {
	t, _ := c.optionalTransaction()
	return t != nil && t.sends
}

// takeTransaction forgets the transaction that the present COMMIT or ABORT names, and returns it.
func (c *client) takeTransaction() (*transaction, error) {
	id, err := c.transactionID()
	if err != nil {
		return nil, err
	}
	t, err := c.optionalTransaction()
	if err != nil {
		return nil, err
	}
	delete(c.transactions, id)
	c.transactionBytes -= t.size
	return t, nil
}

func (c *client) commit() error {
	t, err := c.takeTransaction()
	if err != nil {
		return err
	}
	t.work.Commit(c.await(func() error {
		for _, id := range t.receipts {
			c.owe(id)
		}
		return c.finish()
	}))
	return nil
}

func (c *client) abort() error {
	t, err := c.takeTransaction()
	if err != nil {
		return err
	}
	t.work.Rollback()
	for _, consumerTag := range ordered.SortedKeys(t.covered) {
		tags := slices.Concat(t.covered[consumerTag], c.cumulative[consumerTag])
		slices.Sort(tags)
		c.cumulative[consumerTag] = tags
	}
	return c.finish()
}
