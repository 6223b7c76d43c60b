package main

import (
	"context"

	"example.com/tandem/impl/client"
	"example.com/tandem/impl/gatewaycall"
	"example.com/tandem/model/gateway/rabbit/definitions"
)

func callAMQP(ctx context.Context, c *client.Client, request definitions.Request) (definitions.Answer, error) {
	return gatewaycall.Call[definitions.Answer](ctx, c, definitions.Gateway, request)
}
