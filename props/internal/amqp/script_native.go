package amqp

import (
	"fmt"
	"slices"

	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/internal/amqp/reference"
	"example.com/tandem/props/suite"
)

// listen subscribes the native client to some of the keys, which shows what leaves AMQP's own exchanges.
func (s *script) listen() {
	s.native, s.model.LivePattern = s.startNative("native"), "a.#"
	subscribed := false
	s.native.Do(func() {
		s.native.Subscribe(client.Call{Filters: []topic.Filter{{Pattern: "a/#"}}}, func(result client.Result) { subscribed = result.Err == nil }, func(d *client.Delivery) {
			if m := d.Message; d.Event.Kind == 0 {
				m.Payload = slices.Clone(m.Payload)
				s.heard, s.news = append(s.heard, m), true
			}
		})
	})
	s.await(s.native.Name(), "it cannot subscribe", func() bool { return subscribed })
}

// compareLive pairs what the native subscriber has had with what it should have had.
func (s *script) compareLive() error {
	for ; len(s.heard) > 0; s.heard = s.heard[1:] {
		got := s.heard[0]
		sent := s.letterOf(s.native.Name(), got.Payload)
		i := slices.IndexFunc(s.model.Live, func(m reference.Message) bool { return m.Serial == sent.Serial && topicOf(m.Key) == got.Topic })
		if i < 0 {
			return fmt.Errorf("it gets message %d on %q, which was not published there", sent.Serial, got.Topic)
		}
		same := got.ContentType == sent.properties.ContentType && got.CorrelationID == sent.properties.CorrelationID && got.Priority == sent.Priority
		for _, field := range sent.Headers {
			text, _ := codec.Text(field.Value)
			same = same && got.Attributes[field.Name] == text
		}
		if !same {
			return fmt.Errorf("message %d, which had %+v, reaches it as %+v", sent.Serial, sent.properties, got)
		}
		s.model.Live = slices.Delete(s.model.Live, i, i+1)
	}
	if len(s.model.Live) > 0 {
		return fmt.Errorf("it does not get message %d on %q", s.model.Live[0].Serial, topicOf(s.model.Live[0].Key))
	}
	return nil
}

// publishNative publishes each message in a round of its own.
func (s *script) publishNative(st step) {
	for _, p := range st.Messages {
		if suite.At(keys, p.Key) == "" {
			continue
		}
		p.CC, p.BCC, p.Headers = nil, nil, p.Headers%textHeaders
		sent := s.letterFor("amq.topic", p)
		m, returned, taken := sent.asNative(), false, false
		var err error
		s.round(func() {
			taken = s.model.PublishNative(sent.Message)
			s.native.Do(func() {
				if st.Unconfirmed && taken {
					s.native.Publish(m, func(_ uint64, got error) { returned, err = true, got })
				} else {
					s.native.PublishConfirmed(m, s.native.Wall(), durable.PublishOptions{}, func(got client.Result) { returned, err = true, got.Err })
				}
			})
			s.RunUntil(roundLimit, func() bool { return returned })
		})
		s.require(returned && (err == nil) == taken, Confirms, s.native.Name(), "its publish of message %d gives %v", sent.Serial, err)
	}
}

// nothing is a filter that no message matches. A subscription to it shows that the native client is served.
var nothing = []topic.Filter{{Pattern: "nothing"}}
