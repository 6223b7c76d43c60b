// Package gatewaycall lets the command and the console manage what only another protocol has, such
// as AMQP's exchanges. The requests are the gateways' own types, which may change, so a client
// has no method for them.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package gatewaycall

import (
	"context"
	"encoding/json"
	"fmt"
)

// Send is set by impl/client. It has a *client.Client carry a request to a gateway, and returns the answer.
var Send func(ctx context.Context, client any, gateway string, request []byte) ([]byte, error)

// Call sends a request as JSON, and reads the answer. Each may have up to 4 MiB.
func Call[Answer any](ctx context.Context, client any, gateway string, request any) (answer Answer, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return answer, err
	}
	body, err = Send(ctx, client, gateway, body)
	if err != nil {
		return answer, err
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return answer, fmt.Errorf("cannot read the broker's answer: %w", err)
	}
	return answer, nil
}
