package client

import (
	"context"

	"example.com/tandem/model/durable"
)

// CallGateway manages what only another protocol has, such as AMQP's exchanges. The gateway is
// "amqp" or "pubsub". The request and the answer are JSON of up to 4 MiB, which that protocol's
// page of the manual describes.
func (c *Client) CallGateway(ctx context.Context, gateway string, request []byte) ([]byte, error) {
	answer, err := c.manage(ctx, durable.Manage{Operation: durable.CallGateway, Name: gateway, Body: request})
	if err != nil {
		return nil, err
	}
	return answer.Body, nil
}
