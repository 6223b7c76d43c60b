package query

import (
	"context"
	"fmt"

	"example.com/tandem/impl/client"
	"example.com/tandem/model/status"
)

// Why returns the broker's diagnosis of a filter, and adds any publishers that
// cannot be dialled from this machine.
func Why(ctx context.Context, connected *client.Client, filter client.Filter) (client.Diagnosis, error) {
	diagnosis, err := connected.Why(ctx, filter)
	if err != nil || diagnosis.Matching == 0 || connected.Mode() == client.Routing {
		return diagnosis, err
	}
	findings, err := tryDialling(ctx, connected, filter)
	diagnosis.Findings = append(findings, diagnosis.Findings...)
	return diagnosis, err
}

// tryDialling subscribes for a moment, since only a dial from here can tell
// whether the publishers can be reached from here. The subscription drops
// what it cannot take, so it slows no publisher.
func tryDialling(ctx context.Context, connected *client.Client, filter client.Filter) (findings []status.Finding, err error) {
	const shown = 3
	note := client.OnEvent(func(event client.Event) {
		if event.Kind == client.Interrupted && event.Peer != 0 && len(findings) < shown {
			findings = append(findings, status.Finding{Reason: status.Undialable, Detail: status.Text(fmt.Sprintf(
				"publisher %s cannot be dialled from here at %q: %q; the publisher's --advertise sets that address",
				event.Peer, event.Address, event.Cause))})
		}
	})
	sub, err := connected.Subscribe(ctx, filter.Pattern, client.WithDialect(filter.Dialect), client.WithOverflow(client.Drop), note)
	if err != nil {
		return nil, err
	}
	sub.TryReceive() // Interruptions come ahead of any message.
	err = sub.Unsubscribe(ctx)
	return findings, err
}
