// Package embedded lets a client run inside a broker's own process, as the console's do. Such a
// client takes no part in a handshake, since the broker has already seen its user's credentials.
package embedded

import (
	"context"
	"net"

	"example.com/tandem/model/wire"
)

// Link joins one client to the broker that it is inside.
type Link struct {
	// Address is that broker's. The client dials any other, such as a leader's, as usual.
	Address string
	// Dial returns a connection on which the broker knows the client by that ID.
	Dial func(id uint64) (net.Conn, error)
	// Ask is set by client.Connect. It puts any question to the broker, and returns the answer's JSON.
	Ask func(ctx context.Context, question wire.Question) (string, error)
}

type key struct{}

// With returns a context with which a client connects over link.
func With(ctx context.Context, link *Link) context.Context {
	return context.WithValue(ctx, key{}, link)
}

// Of returns the link that With put in a context, or nil.
func Of(ctx context.Context) *Link {
	link, _ := ctx.Value(key{}).(*Link)
	return link
}
