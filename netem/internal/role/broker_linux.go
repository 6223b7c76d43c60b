package role

import (
	"context"
	"slices"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
)

// identifyTimeout is how long a member may take to say who leads.
const identifyTimeout = 2 * time.Second

// server is a broker's role. The broker runs until the process exits.
type server struct{ address string }

func startBroker(ctx context.Context, order *Order) (*server, error) {
	config := broker.Config{Listen: order.Brokers[slices.Index(order.Names, order.Name)], Mode: order.Mode, Data: order.Data}
	first := order.Zero.IsZero()
	if len(order.Brokers) > 1 {
		config.Cluster = &broker.Cluster{Name: order.Name, Members: map[string]string{}, Bootstrap: first}
		for i, name := range order.Names {
			config.Cluster.Members[name] = order.Brokers[i]
		}
	} else if first {
		config.Grace = -1 // A new network has no clients of an earlier broker.
	}
	_, err := broker.Start(ctx, config)
	return &server{address: config.Listen}, err
}

func (s *server) perform(step Step) (Answer, error) {
	ctx, cancel := context.WithTimeout(context.Background(), identifyTimeout)
	defer cancel()
	status, _ := client.ClusterStatus(ctx, s.address) // Without it no leader is known, and the lab asks again.
	return Answer{Leader: status.Leader}, nil
}
