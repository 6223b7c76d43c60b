package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/nats-io/nats.go"

	"example.com/tandem/impl/client"
)

const idleClients = 10_000

// idleWorker takes a system's name and its server's address.
func idleWorker(ctx context.Context, args []string) error {
	join := func(name string) error {
		c, err := client.Connect(ctx, args[1])
		if err == nil {
			_, err = c.Subscribe(ctx, "idle/"+name)
		}
		return err
	}
	if args[0] == "NATS" {
		join = func(name string) error {
			conn, err := nats.Connect(args[1])
			if err != nil {
				return err
			}
			if _, err := conn.Subscribe("idle."+name, func(*nats.Msg) {}); err != nil {
				return err
			}
			return conn.Flush()
		}
	}
	for i := range idleClients {
		if err := join(fmt.Sprint(i)); err != nil {
			return err
		}
	}
	fmt.Println("ready")
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}
