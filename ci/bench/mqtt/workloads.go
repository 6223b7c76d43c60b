package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tandem/model/gateway/mqtt/packet"
)

const (
	topicName   = "bench/flow"
	bufferBytes = 64 << 10
	serialBytes = 8
)

// flow is one publisher and some subscribers, whose sessions are persistent at QoS 1.
type flow struct {
	qos         uint8
	subscribers int
	// window is how far the publisher may be ahead: of the slowest subscriber at QoS 0, so that no
	// broker has reason to drop a message, and of its PUBACKs at QoS 1.
	window int64
}

// progress is how many messages each reader has had.
type progress struct {
	counts  []atomic.Int64
	changed chan struct{}
	failed  chan error
}

func (p *progress) follow(reader int, c *client, qos uint8) {
	c.buffer = make([]byte, bufferBytes)
	var acks []byte
	var count int64
	var fault error
	for fault == nil {
		err := c.read(func(frame packet.Frame) {
			var m packet.Publish
			if frame.Type == packet.PUBLISH && (m.Decode(frame, version) != nil || m.QoS != qos || binary.BigEndian.Uint64(m.Payload) != uint64(count)) {
				fault = fmt.Errorf("message %d is lost or has changed", count)
			} else if m.QoS > 0 {
				acks = (&packet.Ack{Type: packet.PUBACK, ID: m.ID}).Append(acks, version)
			}
			count++
		})
		if len(acks) > 0 && err == nil {
			_, err = c.conn.Write(acks)
			acks = acks[:0]
		}
		fault = errors.Join(fault, err)
		if fault == nil {
			p.counts[reader].Store(count)
		}
		select {
		case p.changed <- struct{}{}:
		default:
		}
	}
	p.failed <- fault
}

// await returns the least of some counts, once that has reached a number.
func (p *progress) await(counts []atomic.Int64, reached int64) (least int64, err error) {
	for {
		least = math.MaxInt64
		for i := range counts {
			least = min(least, counts[i].Load())
		}
		if least >= reached {
			return least, nil
		}
		select {
		case <-p.changed:
		case err := <-p.failed:
			return 0, err
		}
	}
}

// measure returns the deliveries a second, up to when the last has come. It fails if any is missing.
func (f flow) measure(b *broker, s settings) (float64, error) {
	p := &progress{counts: make([]atomic.Int64, f.subscribers+1), changed: make(chan struct{}, 1), failed: make(chan error, f.subscribers+1)}
	var c *client
	for i := range p.counts {
		var err error
		subscribes := i < f.subscribers
		c, err = connect(b.address, fmt.Sprint("c", i), subscribes && f.qos > 0)
		if err != nil {
			return 0, err
		}
		b.clients = append(b.clients, c)
		if subscribes {
			if err := c.subscribe(topicName, f.qos); err != nil {
				return 0, err
			}
		}
		if subscribes || f.qos > 0 {
			go p.follow(i, c, f.qos)
		}
	}
	began := time.Now()
	sent, err := f.publish(c, p, s)
	if err == nil {
		_, err = p.await(p.counts[:f.subscribers], sent)
	}
	return float64(sent) * float64(f.subscribers) / time.Since(began).Seconds(), err
}

func (f flow) publish(c *client, p *progress, s settings) (sent int64, err error) {
	pacers := p.counts[:f.subscribers]
	if f.qos > 0 {
		pacers = p.counts[f.subscribers:]
	}
	m := packet.Publish{Topic: []byte(topicName), QoS: f.qos, Payload: make([]byte, max(s.payloadBytes, serialBytes))}
	var out []byte
	for began := time.Now(); time.Since(began) < s.lasts; {
		least, err := p.await(pacers, sent-f.window+1)
		if err != nil {
			return sent, err
		}
		for out = out[:0]; sent < least+f.window && len(out) < bufferBytes; sent++ {
			m.ID = uint16(sent%math.MaxUint16 + 1)
			binary.BigEndian.PutUint64(m.Payload, uint64(sent))
			out = m.Append(out, version)
		}
		if _, err := c.conn.Write(out); err != nil {
			return sent, err
		}
	}
	return sent, nil
}

// idle is many connected clients, each with one subscription of QoS 1, that do nothing.
type idle struct{ persistent bool }

// measure returns how much the broker's resident memory has grown for each.
func (w idle) measure(b *broker, s settings) (float64, error) {
	const diallers = 64
	before, err := b.residentKiB()
	if err != nil {
		return 0, err
	}
	clients, faults := make([]*client, s.sessions), make([]error, diallers)
	var group sync.WaitGroup
	for first := range diallers {
		group.Go(func() {
			for i := first; i < len(clients) && faults[first] == nil; i += diallers {
				clients[i], faults[first] = connect(b.address, fmt.Sprint("device", i), w.persistent)
				if clients[i] != nil {
					faults[first] = clients[i].subscribe(fmt.Sprintf("devices/%d/commands", i), 1)
				}
			}
		})
	}
	group.Wait()
	for _, c := range clients {
		if c != nil {
			b.clients = append(b.clients, c)
		}
	}
	time.Sleep(s.lasts)
	after, err := b.residentKiB()
	return (after - before) / float64(s.sessions), errors.Join(append(faults, err)...)
}
