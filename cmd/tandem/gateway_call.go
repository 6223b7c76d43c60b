package main

import (
	"context"
	"encoding/json"
	"fmt"

	"example.com/tandem/impl/client"
	"example.com/tandem/model/gateway/rabbit/definitions"
)

// callGateway sends a request to one of the broker's gateways, as JSON, and reads the answer.
func callGateway[Answer any](ctx context.Context, c *client.Client, gateway string, request any) (answer Answer, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return answer, err
	}
	body, err = c.CallGateway(ctx, gateway, body)
	if err != nil {
		return answer, err
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return answer, fmt.Errorf("cannot read the broker's answer: %w", err)
	}
	return answer, nil
}

func callAMQP(ctx context.Context, c *client.Client, request definitions.Request) (definitions.Answer, error) {
	return callGateway[definitions.Answer](ctx, c, definitions.Gateway, request)
}
