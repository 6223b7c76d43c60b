package console

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"example.com/tandem/impl/client"
)

// A tail is a subscription that drops what it has no room for, so no publisher waits for it. It is
// emptied at a steady pace whatever the browser does, which also bounds the traffic that it draws.
const (
	maxTails       = 32
	tailInterval   = 100 * time.Millisecond
	tailQueueBytes = 256 << 10
	// tailMessages is how many of an interval's messages are shown, and tailPayloadBytes how much of each.
	tailMessages     = 50
	tailPayloadBytes = 4 << 10
	// tailTaken bounds the messages that are taken in one interval.
	tailTaken = 10_000
	// tailLinesWaiting is how many lines may wait for a slow browser.
	tailLinesWaiting = 4
	// tailQuietTime is the longest wait between lines, and between checks of the login.
	tailQuietTime = time.Second
	tailWriteTime = 10 * time.Second
)

// tailLine is one line of a tail. Skipped counts the messages before these that are not shown.
type tailLine struct {
	Messages []shownMessage `json:"messages,omitempty"`
	Skipped  uint64         `json:"skipped,omitempty"`
	// Notices tells of publishers, or of the broker, going out of reach and coming back.
	Notices []string `json:"notices,omitempty"`
	// Error is in the last line, if the broker ends the tail.
	Error string `json:"error,omitempty"`
}

// tail answers with a line of JSON at a time. The first says that the subscription is in effect.
func tail(r *request) (any, error) {
	filter, err := r.filter()
	if err != nil {
		return nil, err
	}
	select {
	case r.console.tails <- struct{}{}:
		defer func() { <-r.console.tails }()
	default:
		return nil, fmt.Errorf("%w: %d tails are running", errBusy, maxTails)
	}
	connected, err := r.connect()
	if err != nil {
		return nil, err
	}
	t := &tailer{lines: make(chan tailLine, tailLinesWaiting)}
	t.subscription, err = connected.Subscribe(r.ctx, filter.Pattern, client.WithDialect(filter.Dialect), client.WithoutRetained(),
		client.WithOverflow(client.Drop), client.WithQueueBytes(tailQueueBytes), client.OnEvent(t.note))
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(r.Context())
	go t.gather(ctx)
	r.writeLines(t.lines)
	stop()
	for open := true; open; {
		_, open = <-t.lines // The channel closes once the subscription has ended.
	}
	return nil, nil
}

// writeLines returns when the browser has gone, the lines have ended, or the login is no longer good.
func (r *request) writeLines(lines <-chan tailLine) {
	r.writer.Header().Set("Content-Type", "application/x-ndjson")
	r.writer.Header().Set("X-Accel-Buffering", "no") // nginx would otherwise hold the lines back.
	control, quiet := http.NewResponseController(r.writer), time.NewTicker(tailQuietTime)
	defer quiet.Stop()
	for line, more := (tailLine{}), true; more; {
		_ = control.SetWriteDeadline(time.Now().Add(tailWriteTime)) // Without it, the port's own limit ends the tail.
		if json.NewEncoder(r.writer).Encode(line) != nil || control.Flush() != nil || line.Error != "" {
			return
		}
		select {
		case line, more = <-lines:
		case <-quiet.C:
			line = tailLine{}
			if now, err := r.console.broker.Identify(r.Request); err != nil || now.Login != r.caller.Login {
				line.Error = "the login is no longer valid"
			}
		}
	}
}

type tailer struct {
	subscription *client.Subscription
	lines        chan tailLine
	// next is the line that is being put together.
	next tailLine
}

// note is called from within the subscription's reads.
func (t *tailer) note(event client.Event) {
	if event.Kind == client.Gap {
		t.next.Skipped += event.Count
	} else if len(t.next.Notices) < tailMessages {
		t.next.Notices = append(t.next.Notices, event.String())
	}
}

func (t *tailer) gather(ctx context.Context) {
	defer close(t.lines)
	ticker := time.NewTicker(tailInterval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		t.take(ctx)
		if len(t.next.Messages)+len(t.next.Notices) > 0 || t.next.Skipped > 0 || t.next.Error != "" {
			select {
			case t.lines <- t.next:
				t.next = tailLine{}
			default:
				t.next.Skipped, t.next.Messages = t.next.Skipped+uint64(len(t.next.Messages)), nil
			}
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
	leaving, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = t.subscription.Unsubscribe(leaving) // An error means only that the broker will hear of it later.
}

// take empties the subscription, and keeps the newest messages for the next line.
func (t *tailer) take(ctx context.Context) {
	// Unlike TryReceive, Receive tells why a subscription has ended, such as for a permission that was withdrawn.
	first, cancel := context.WithTimeout(ctx, tailInterval)
	defer cancel()
	m, err := t.subscription.Receive(first)
	if err != nil {
		if first.Err() == nil {
			t.next.Error = err.Error()
		}
		return
	}
	var newest [tailMessages]client.Message
	taken := 0
	for more := true; more; {
		newest[taken%tailMessages], taken = m, taken+1
		if taken == tailTaken {
			break
		}
		m, more = t.subscription.TryReceive()
	}
	skipped := max(taken-tailMessages, 0)
	t.next.Skipped += uint64(skipped)
	for i := skipped; i < taken; i++ {
		t.next.Messages = append(t.next.Messages, show(&newest[i%tailMessages], tailPayloadBytes))
	}
}
