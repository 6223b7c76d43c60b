package pubsub

import (
	"strings"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway"
	"example.com/tandem/model/gateway/pubsub/api"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/wire"
)

// Google's limits on publishing.
const (
	maxPublishMessages = 1000
	maxPublishBytes    = 10_000_000
	maxAttributes      = 100
	maxKeyBytes        = 256
	maxValueBytes      = 1024
	maxOrderingBytes   = 1024
)

const (
	// maxHeaderBytes leaves room in a message's headers for the attributes of a dead letter.
	maxHeaderBytes = wire.MaxHeaderBytes - 2<<10
	// maxAtomicWork bounds the messages of one transaction times their queues, well within the queues' own limit.
	maxAtomicWork = 1 << 14
)

// publish uses the session of the call's connection, so that the queues check the caller's right too.
func (j *job) publish(call *api.Call, session *gateway.Session) error {
	t, err := j.topic(call.Name, j.caller.Grant, mayPublish)
	if err != nil {
		return err
	}
	if err := checkMessages(call.Messages); err != nil {
		return err
	}
	if t.Schema != nil {
		if err := j.checkAgainstSchema(t.Schema, call.Messages); err != nil {
			return err
		}
	}
	j.do(func() { j.awaitTopic(t.Name) })
	j.then(func() error { return j.store(t, call.Messages, session) })
	j.do(func() { j.counts.published += int64(len(call.Messages)) })
	return nil
}

func checkMessages(messages []api.Message) error {
	if len(messages) == 0 || len(messages) > maxPublishMessages {
		return invalid("The request has %d messages; it must have from 1 to %d.", len(messages), maxPublishMessages)
	}
	total := 0
	for i := range messages {
		m := &messages[i]
		size, err := checkAttributes(m.Attributes)
		switch {
		case err != nil:
			return err
		case len(m.Data) == 0 && len(m.Attributes) == 0:
			return invalid("One or more messages in the publish request is empty. Each message must contain either non-empty data, or at least one attribute.")
		case len(m.OrderingKey) > maxOrderingBytes:
			return invalid("An ordering key has %d bytes; the most is %d.", len(m.OrderingKey), maxOrderingBytes)
		case m.OrderingKey != messages[0].OrderingKey:
			return api.Errorf(api.FailedPrecondition, "All the messages of one publish request must have the same ordering key, or none.")
		}
		total += size + len(m.Data) + len(m.OrderingKey)
	}
	if total > maxPublishBytes {
		return invalid("Request payload size exceeds the limit: %d bytes.", maxPublishBytes)
	}
	return nil
}

func checkAttributes(attributes map[string]string) (size int, err error) {
	switch {
	case len(attributes) == 0:
		return 0, nil
	case len(attributes) > maxAttributes:
		return 0, invalid("A message has %d attributes; the most is %d.", len(attributes), maxAttributes)
	}
	for _, key := range ordered.SortedKeys(attributes) {
		switch value := attributes[key]; {
		case key == "" || len(key) > maxKeyBytes:
			return 0, invalid("An attribute's key has %d bytes; it must have from 1 to %d.", len(key), maxKeyBytes)
		case len(value) > maxValueBytes:
			return 0, invalid("The attribute %q has %d bytes; the most is %d.", key, len(value), maxValueBytes)
		case len(key) >= 4 && strings.EqualFold(key[:4], "goog") && !strings.HasPrefix(key, "googclient_"): // Google's own clients set those.
			return 0, invalid(`The attribute %q begins with "goog", which is reserved.`, key)
		default:
			size += len(key) + len(value)
		}
	}
	return size, nil
}

// store publishes a request as one transaction where it can, so that a full queue takes all of it or none.
func (j *job) store(t *topicRecord, messages []api.Message, session *gateway.Session) error {
	batch, size, name := make([]durable.Publication, len(messages)), 0, nativeTopic(t.Name)
	for i := range messages {
		p := &batch[i]
		p.Topic, p.Record, p.Checked = name, j.recordOf(&messages[i]), t.Schema != nil
		if len(p.Record.Headers) > maxHeaderBytes || len(p.Record.Payload) > j.host.Terms.PayloadBytes {
			return invalid("This broker takes %d bytes of data in a message, and %d of attributes.", j.host.Terms.PayloadBytes, maxHeaderBytes)
		}
		size += p.Size()
	}
	ids := make([]uint64, len(batch))
	j.answer.MessageIDs = ids
	queues := len(j.host.Catalog.Route(&batch[0], messages[0].Attributes)) + len(j.attached[t.Name])
	if len(batch) > 1 && size < durable.WindowBytes && len(batch)*queues <= maxAtomicWork {
		resume := j.await()
		session.Commit(&durable.Commit{Messages: batch}, func(first uint64, err error) {
			for i := range ids {
				ids[i] = first + uint64(i)
			}
			resume(err)
		})
		return nil
	}
	for i := range batch {
		resume := j.await()
		session.Publish(batch[i], func(id uint64, err error) {
			ids[i] = id
			resume(err)
		})
	}
	return nil
}

// pause holds back a topic's publishers for the last moment of some seeks.
type pause struct {
	seeks   int
	waiting []func(error)
}

func (j *job) awaitTopic(name string) {
	if p := j.pauses[name]; p != nil {
		p.waiting = append(p.waiting, j.await())
	}
}

// pauseTopic returns the function that ends the pause, which may be called more than once.
func (g *Gateway) pauseTopic(name string) (end func()) {
	if g.pauses[name] == nil {
		g.pauses[name] = &pause{}
	}
	p := g.pauses[name]
	p.seeks++
	ended := false
	return func() {
		if ended {
			return
		}
		ended = true
		p.seeks--
		if p.seeks > 0 {
			return
		}
		delete(g.pauses, name)
		for _, resume := range p.waiting {
			resume(nil)
		}
	}
}
