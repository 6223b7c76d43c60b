package client_test

import (
	"bytes"
	"errors"
	"strconv"
	"sync"
	"testing"

	"example.com/tandem/impl/client"
)

func TestRequestAndReply(t *testing.T) {
	inEveryMode(t, unhurried, func(s *site) {
		server, caller := s.connect(), s.connect()
		if _, err := caller.Request(s.ctx, "upper", nil); !errors.Is(err, client.ErrNoResponder) {
			s.Fatalf("before there is a responder: %v", err)
		}
		sub, err := server.SubscribeFunc(s.ctx, "upper", func(request client.Message) {
			if err := server.Reply(s.ctx, request, bytes.ToUpper(request.Payload)); err != nil {
				s.Error(err)
			}
		})
		s.must(err)
		var group sync.WaitGroup
		for i := range 50 {
			group.Go(func() {
				reply, err := caller.Request(s.ctx, "upper", []byte("n"+strconv.Itoa(i)))
				if err != nil || reply.Text() != "N"+strconv.Itoa(i) {
					s.Errorf("request %d got %q, %v", i, reply.Payload, err)
				}
			})
		}
		group.Wait()
		s.must(sub.Unsubscribe(s.ctx))
		s.registered(caller) // by its answer, the caller has heard of the unsubscription
		if _, err := caller.Request(s.ctx, "upper", nil); !errors.Is(err, client.ErrNoResponder) {
			s.Fatalf("after the responder has gone: %v", err)
		}
		if err := server.Reply(s.ctx, client.Message{}, nil); !errors.Is(err, client.ErrInvalid) {
			s.Errorf("replying to what is no request: %v", err)
		}
	})
}
