package stock

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// subscriptions is what a sink has asked for.
type subscriptions struct {
	// prefixes counts as ZeroMQ's RFC 29 does: two subscriptions take two cancels.
	prefixes    ordered.Map[string, uint64]
	prefixBytes int
	// stems counts the prefixes behind each of the sink's filters at the broker.
	stems ordered.Map[string, int]
	// spaced counts the prefixes that are longer than their stems.
	spaced int
	// continues says that the last frame had more after it.
	continues bool
}

// stem returns how every topic begins whose messages prefix may match. From a
// space on, a prefix may be about the payload of a single frame.
func stem(prefix string) string {
	before, _, _ := strings.Cut(prefix, " ")
	return before
}

func prefixFilter(prefix string) topic.Filter {
	return topic.Filter{Dialect: topic.Prefix, Pattern: prefix}
}

func (k *sink) handle(event machine.Event) error {
	if event.Kind != machine.Received {
		return errors.New(event.Cause)
	}
	k.heard = k.service.broker.Now
	defer k.splitter.Trim()
	for {
		frame, ok, err := k.splitter.Next(&event.Data, len(commandSubscribe)+k.service.terms.TopicBytes)
		if !ok {
			return err
		}
		if err := k.frame(frame); err != nil {
			return err
		}
	}
}

// frame takes subscriptions in both their forms: ZMTP 3.1's commands, and the
// messages of 3.0. Whatever else an XSUB socket sends upstream is ignored.
func (k *sink) frame(frame wire.RawFrame) error {
	subscribe, cancel := "\x01", "\x00"
	if frame.Flags&wire.FlagCommand != 0 {
		subscribe, cancel = commandSubscribe, commandCancel
		k.command(frame.Body)
	} else {
		later := k.continues
		if k.continues = frame.Flags&wire.FlagMore != 0; later {
			return nil
		}
	}
	if prefix, ok := bytes.CutPrefix(frame.Body, []byte(subscribe)); ok {
		return k.subscribe(string(prefix))
	}
	if prefix, ok := bytes.CutPrefix(frame.Body, []byte(cancel)); ok {
		k.cancel(string(prefix))
	}
	return nil
}

func (k *sink) subscribe(prefix string) error {
	s := k.service
	if count := k.prefixes.Get(prefix); count > 0 {
		k.prefixes.Put(prefix, count+1)
		return nil
	}
	if k.prefixes.Len() >= s.terms.Filters || k.prefixBytes+len(prefix) > maxNameBytes {
		return fmt.Errorf("%w: a stock socket may have %d subscriptions, of %d bytes in all", message.ErrLimit, s.terms.Filters, maxNameBytes)
	}
	if err := s.prefixes.Add(prefixFilter(prefix), k); err != nil {
		return err
	}
	s.longest = max(s.longest, len(prefix))
	k.prefixes.Put(prefix, 1)
	if k.count(prefix, 1) == 1 {
		return s.broker.AddObserver(prefixFilter(stem(prefix)), k)
	}
	return nil
}

func (k *sink) cancel(prefix string) {
	switch count := k.prefixes.Get(prefix); count {
	case 0:
	case 1:
		k.remove(prefix)
	default:
		k.prefixes.Put(prefix, count-1)
	}
}

func (k *sink) remove(prefix string) {
	s := k.service
	k.prefixes.Delete(prefix)
	if s.prefixes.Remove(prefixFilter(prefix), k); s.prefixes.Len() == 0 {
		s.longest = 0
	}
	if k.count(prefix, -1) == 0 {
		k.stems.Delete(stem(prefix))
		s.broker.RemoveObserver(prefixFilter(stem(prefix)), k)
	}
}

// count books a prefix in or out, and returns how many then share its stem.
func (u *subscriptions) count(prefix string, change int) int {
	name := stem(prefix)
	u.prefixBytes += change * len(prefix)
	if name != prefix {
		u.spaced += change
	}
	u.stems.Put(name, u.stems.Get(name)+change)
	return u.stems.Get(name)
}
