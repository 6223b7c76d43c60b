package rabbit

import (
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway"
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// The keys of records begin with these.
const (
	vhostRecords    = "amqp/vhost/"
	exchangeRecords = "amqp/exchange/"
	bindingRecords  = "amqp/binding/"
	// A queue's records end with its native name. Every queue has one, even if it is not durable,
	// since that is how the next start knows to delete it.
	queueRecords      = "amqp/queue/"
	deadLetterRecords = "amqp/dead/"
)

// changesPerWrite bounds one command, when an exchange goes with all its bindings.
const changesPerWrite = 4096

// store makes the changes that belong to no connection. They all go through one session, so they
// reach the log in the order in which they were made in memory.
type store struct {
	host    *gateway.Host
	own     gateway.Housekeeper
	writing int
}

func (s *store) session() *gateway.Session { return s.own.Session(s.host) }

// write calls done, unless that is nil, once the changes and all earlier ones are safe.
func (s *store) write(changes []durable.Change, done func(error)) {
	if done == nil {
		done = func(error) {}
	}
	outcome := newJoin(done)
	queued := outcome.part()
	if len(changes) == 0 && s.writing > 0 {
		s.session().Barrier(outcome.part())
	}
	for chunk := range slices.Chunk(changes, s.host.Env.Limit(changesPerWrite)) {
		written := outcome.part()
		s.writing++
		s.session().Write(chunk, func(err error) {
			s.writing--
			written(err)
		})
	}
	queued(nil)
}

// retryWhenSafe is for a call that finds something whose record may yet be refused.
func (s *store) retryWhenSafe(retry func(), done func(error)) {
	s.session().Barrier(func(err error) {
		if err != nil {
			done(translate(err))
		} else {
			retry()
		}
	})
}

// stored is a declaration and its virtual host.
type stored[T any] struct {
	vhost string
	value T
}

func encode[T any](vhost string, value T, fields func(*wire.Codec, *T)) []byte {
	return wire.AppendFields(nil, &stored[T]{vhost, value}, storedFields(fields))
}

func decode[T any](record []byte, fields func(*wire.Codec, *T)) (s stored[T], err error) {
	err = wire.DecodeFields(record, &s, storedFields(fields))
	return s, err
}

func storedFields[T any](fields func(*wire.Codec, *T)) func(*wire.Codec, *stored[T]) {
	return func(c *wire.Codec, s *stored[T]) {
		c.String(&s.vhost)
		fields(c, &s.value)
	}
}

func tableFields(c *wire.Codec, table *codec.Table) {
	encoded := codec.AppendTable(nil, *table)
	c.Bytes(&encoded)
	if *table == nil {
		*table, _ = codec.DecodeTable(encoded)
	}
}

func exchangeFields(c *wire.Codec, x *Exchange) {
	c.String(&x.Name)
	c.String(&x.Type)
	c.Bool(&x.Durable)
	c.Bool(&x.AutoDelete)
	c.Bool(&x.Internal)
	tableFields(c, &x.Arguments)
}

func bindingFields(c *wire.Codec, k *Binding) {
	c.String(&k.Source)
	c.String(&k.Destination)
	c.Bool(&k.ToExchange)
	c.String(&k.Key)
	tableFields(c, &k.Arguments)
}

func queueFields(c *wire.Codec, q *Queue) {
	c.String(&q.Name)
	c.Bool(&q.Durable)
	c.Bool(&q.Exclusive)
	c.Bool(&q.AutoDelete)
	tableFields(c, &q.Arguments)
}

// load reads the records. A crash may have cut short the deletion of a virtual host or of an
// exchange, and the records that it left behind are deleted now.
func (b *Broker) load() {
	catalog := b.host.Catalog
	for _, name := range catalog.Records(vhostRecords) {
		b.vhosts.Put(string(name), b.newVirtualHost(string(name)))
	}
	for key := range catalog.Records(queueRecords) {
		if q := b.adopt(key[len(queueRecords):]); q != nil && (!q.Durable || !b.vhosts.Has(q.vhost)) {
			b.env.Cover("rabbit.transient-queue-deleted")
			b.discard(q)
		}
	}
	var leftOver []durable.Change
	for key, record := range catalog.Records(exchangeRecords) {
		if !loadOne(b, key, record, exchangeFields, (*virtualHost).restoreExchange) {
			leftOver = append(leftOver, durable.Change{Key: key})
		}
	}
	for key, record := range catalog.Records(bindingRecords) {
		if !loadOne(b, key, record, bindingFields, (*virtualHost).restoreBinding) {
			leftOver = append(leftOver, durable.Change{Key: key})
		}
	}
	b.store.write(leftOver, nil)
	b.deadLetters.load()
}

// loadOne reports whether a record is to be kept. One that cannot be read is, for a version that can.
func loadOne[T any](b *Broker, key string, record []byte, fields func(*wire.Codec, *T), restore func(*virtualHost, T) bool) bool {
	s, err := decode(record, fields)
	if err != nil {
		b.env.Log(machine.Warn, "a record of AMQP's cannot be read", "key", key, "cause", err.Error())
		return true
	}
	v := b.vhosts.Get(s.vhost)
	return v != nil && restore(v, s.value)
}
