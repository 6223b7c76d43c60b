package discovery

import "example.com/tandem/props/diagram"

const (
	subscriber = "subscriber"
	broker     = "broker"
	publisher  = "publisher"
)

// progress is how far a frame, or a connection, has come.
type progress uint8

const (
	idle progress = iota
	underway
	done
)

type state struct {
	// The subscriber's registration, the broker's connection to its notice
	// socket, the handshake on that, and the reply, which may name the publisher.
	bound, slept               bool
	subscribe, notices         progress
	probe, confirmation, reply progress
	replyNamesPublisher        bool

	// The publisher's registration, the reply, and the notice of it.
	register, registered, announcement progress

	// The subscriber's connection to the publisher, and the one message, which
	// is owed if it was published after Subscribe had returned.
	data                       progress
	published, owed, delivered bool
}

// step is one thing that can happen next, and how to draw it.
type step struct {
	next state
	rows []diagram.Row
}

func note(lane, text string) diagram.Row {
	return diagram.Row{Kind: diagram.Note, From: lane, Text: text}
}

func arrow(from, to, text string) diagram.Row {
	return diagram.Row{Kind: diagram.Message, From: from, To: to, Text: text}
}

func dropped(from, to, text string) diagram.Row {
	return diagram.Row{Kind: diagram.Lost, From: from, To: to, Text: text}
}

// A rule changes the state and returns what to draw, or nothing if it cannot fire.
type rule func(*state) []diagram.Row

func (p protocol) steps(s state) (steps []step) {
	for _, fire := range []rule{subscriberCalls, p.brokerTakesSubscriber, subscriberTakesReply, p.noticesConnect, handshake,
		publisherCalls, p.brokerTakesPublisher, subscriberTakesNotice, dataConnects} {
		next := s
		rows := fire(&next)
		if rows != nil {
			steps = append(steps, step{next, rows})
		}
	}
	return steps
}

func subscriberCalls(s *state) []diagram.Row {
	switch {
	case !s.bound:
		s.bound = true
		return []diagram.Row{note(subscriber, "binds its notice socket")}
	case !s.slept:
		s.slept = true
		return []diagram.Row{note(subscriber, "sleeps, for as long as it likes")}
	case s.subscribe == idle:
		s.subscribe = underway
		return []diagram.Row{note(subscriber, "calls Subscribe")}
	}
	return nil
}

func (p protocol) brokerTakesSubscriber(s *state) []diagram.Row {
	if s.subscribe != underway {
		return nil
	}
	s.subscribe, s.notices, s.replyNamesPublisher = done, underway, s.register == done
	if !p.acked {
		s.reply = underway
	}
	return []diagram.Row{arrow(subscriber, broker, "register as a subscriber"), note(broker, "starts to connect to the notice socket")}
}

func subscriberTakesReply(s *state) []diagram.Row {
	if s.reply != underway {
		return nil
	}
	s.reply = done
	text := "reply: no publishers yet"
	if s.replyNamesPublisher {
		s.data, text = underway, "reply: one publisher"
	}
	return []diagram.Row{arrow(broker, subscriber, text), note(subscriber, "Subscribe returns")}
}

func (p protocol) noticesConnect(s *state) []diagram.Row {
	if s.notices != underway {
		return nil
	}
	s.notices = done
	if p.acked {
		s.probe = underway
	}
	return []diagram.Row{note(broker, "the notice connection is up")}
}

func handshake(s *state) []diagram.Row {
	switch {
	case s.probe == underway:
		s.probe, s.confirmation = done, underway
		return []diagram.Row{arrow(broker, subscriber, "probe, on the notice socket")}
	case s.confirmation == underway:
		s.confirmation, s.reply = done, underway
		return []diagram.Row{arrow(subscriber, broker, "confirm the notice connection")}
	}
	return nil
}

func publisherCalls(s *state) []diagram.Row {
	switch {
	case s.register == idle:
		s.register = underway
		return []diagram.Row{note(publisher, "binds its socket and calls Register")}
	case s.registered == underway:
		s.registered = done
		return []diagram.Row{arrow(broker, publisher, "reply: registered")}
	case s.registered != done || s.published:
		return nil
	}
	s.published, s.owed, s.delivered = true, s.reply == done, s.data == done
	if s.delivered {
		return []diagram.Row{arrow(publisher, subscriber, "message 1")}
	}
	return []diagram.Row{dropped(publisher, subscriber, "message 1, with nobody connected")}
}

func (p protocol) brokerTakesPublisher(s *state) []diagram.Row {
	held := p.acked && s.subscribe == done && s.confirmation != done
	if s.register != underway || held {
		return nil
	}
	s.register, s.registered = done, underway
	rows := []diagram.Row{arrow(publisher, broker, "register as a publisher")}
	switch s.notices {
	case underway:
		rows = append(rows, dropped(broker, subscriber, "notice of the publisher, on a socket that is not yet connected"))
	case done:
		s.announcement = underway
	}
	return rows
}

func subscriberTakesNotice(s *state) []diagram.Row {
	if s.announcement != underway {
		return nil
	}
	s.announcement, s.data = done, underway
	return []diagram.Row{arrow(broker, subscriber, "notice of the publisher")}
}

func dataConnects(s *state) []diagram.Row {
	if s.data != underway {
		return nil
	}
	s.data = done
	return []diagram.Row{arrow(subscriber, publisher, "connect and subscribe")}
}
