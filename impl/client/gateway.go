package client

import (
	"context"

	"example.com/tandem/impl/gatewaycall"
	"example.com/tandem/model/durable"
)

func init() {
	gatewaycall.Send = func(ctx context.Context, client any, gateway string, request []byte) ([]byte, error) {
		answer, err := client.(*Client).manage(ctx, durable.Manage{Operation: durable.CallGateway, Name: gateway, Body: request})
		if err != nil {
			return nil, err
		}
		return answer.Body, nil
	}
}
