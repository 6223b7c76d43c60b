package client

import (
	"context"
	"fmt"

	core "example.com/tandem/model/client"
)

// messagesPerLock bounds how long a call for many messages keeps the client's other goroutines waiting.
const messagesPerLock = 256

// PublishBatch is PublishMessage for each of the messages in turn, at less cost. They may be on
// any topics, and several may get the same Time. It returns how many it has published, which
// are all of them unless there is an error.
func (c *Client) PublishBatch(ctx context.Context, messages []Message) (published int, err error) {
	for published < len(messages) && err == nil {
		var taken int
		if ctx.Err() == nil {
			taken = c.publishAtOnce(messages[published:min(published+messagesPerLock, len(messages))])
		}
		if taken == 0 { // The next message has to wait, to be confirmed, or to fail.
			_, err = c.publish(ctx, &messages[published])
			if err == nil {
				taken = 1
			}
		}
		published += taken
	}
	return published, err
}

// publishAtOnce publishes the messages up to the first that cannot simply be taken.
func (c *Client) publishAtOnce(messages []Message) (taken int) {
	now := c.host.Lock()
	defer c.host.Unlock()
	for unixNanos := c.host.Wall(now); taken < len(messages); taken++ {
		if _, err := c.machine.TryPublish(now, &messages[taken], unixNanos); err != nil {
			break
		}
	}
	return taken
}

// ReceiveBatch is Receive for as many messages as have arrived together, at less cost. It waits
// for one, fills the start of into, and returns how many it has put there. Borrowed payloads
// stay valid until the next call. A member of a group gets one message at a time.
func (s *Subscription) ReceiveBatch(ctx context.Context, into []Message) (received int, err error) {
	if len(into) == 0 {
		return 0, fmt.Errorf("%w: the batch has no room for a message", ErrInvalid)
	}
	var delivery core.Delivery
	following := into[1:1:min(len(into), messagesPerLock)]
	if err := s.receive(ctx, &delivery, true, &following); err != nil {
		return 0, err
	}
	into[0] = delivery.Message
	return 1 + len(following), nil
}
