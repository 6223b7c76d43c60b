package broker_test

import (
	"context"
	"fmt"
	"log"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
)

func ExampleStart() {
	ctx := context.Background()
	b, err := broker.Start(ctx, broker.Config{Listen: "127.0.0.1:0", Mode: broker.Direct})
	if err != nil {
		log.Fatal(err)
	}
	c, err := client.Connect(ctx, b.Address())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(c.Mode(), c.Close(ctx), b.Close(ctx))
	// Output: direct <nil> <nil>
}
