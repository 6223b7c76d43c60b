package broker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"example.com/tandem/impl/internal/address"
	"example.com/tandem/impl/internal/host"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
)

const (
	// maxResponseBytes is how much of an answer is read, in order to reuse the connection.
	maxResponseBytes = 64 << 10
	idlePushes       = 64
	idlePushTimeout  = time.Minute
)

// pusher carries out Post effects.
type pusher struct {
	host     *host.Host
	client   http.Client
	lifetime context.Context
	end      context.CancelFunc
	posts    sync.WaitGroup
}

func newPusher(congestion address.Congestion) *pusher {
	p := &pusher{client: http.Client{
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, DialContext: congestion.DialContext, ForceAttemptHTTP2: true,
			MaxIdleConnsPerHost: idlePushes, IdleConnTimeout: idlePushTimeout,
		},
		// An admin chose the endpoint. Whoever runs it must not get to choose another.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	p.lifetime, p.end = context.WithCancel(context.Background())
	return p
}

func (p *pusher) post(effect machine.Effect) {
	p.posts.Go(func() {
		event := machine.Event{Kind: machine.Posted, Token: effect.Token}
		if err := p.send(effect, &event); err != nil {
			// The URL may hold a secret, so it stays out of the log.
			if wrapped, ok := errors.AsType[*url.Error](err); ok {
				err = wrapped.Err
			}
			event.Cause = err.Error()
		}
		p.host.Deliver(event)
	})
}

// send notes in the event what the endpoint answered.
func (p *pusher) send(effect machine.Effect, event *machine.Event) error {
	ctx, cancel := context.WithTimeout(p.lifetime, effect.Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, effect.Address, bytes.NewReader(effect.Data))
	if err != nil {
		return err
	}
	if effect.Attrs == nil {
		request.Header.Set("Content-Type", "application/json")
	}
	for i := 0; i+1 < len(effect.Attrs); i += 2 {
		request.Header.Add(effect.Attrs[i], effect.Attrs[i+1])
	}
	response, err := p.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxResponseBytes) // Only the status counts.
	event.Data, event.Wall = []byte(strconv.Itoa(response.StatusCode)), retryTime(response.Header.Get("Retry-After"))
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the endpoint answered %.100s", response.Status)
	}
	return nil
}

// retryTime reads a Retry-After header, which is a number of seconds or a date, as Unix
// nanoseconds. It returns zero for anything else.
func retryTime(header string) int64 {
	var wait time.Duration
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(header); err == nil {
		wait = time.Until(date)
	}
	if wait <= 0 {
		return 0
	}
	return time.Now().Add(min(wait, durable.MaxWait)).UnixNano()
}

func (p *pusher) close() {
	p.end()
	p.posts.Wait()
	p.client.CloseIdleConnections()
}
