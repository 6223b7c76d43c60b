package client_test

import (
	"errors"
	"testing"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/brokertest"
	"example.com/tandem/impl/client"
)

func TestAQueueTakesWhatMeetsItsConditionAlsoAfterARestart(t *testing.T) {
	t.Parallel()
	const condition = `attributes.region = "eu" AND NOT attributes:test`
	config := broker.Config{Data: t.TempDir()}
	withClient := func(name string, use func(*testing.T, *client.Client)) {
		t.Run(name, func(t *testing.T) {
			c, err := client.Connect(t.Context(), brokertest.Start(t, config).Address())
			if err != nil {
				t.Fatal(err)
			}
			defer c.Close(t.Context())
			use(t, c)
		})
	}
	withClient("create", func(t *testing.T, c *client.Client) {
		if _, err := c.CreateQueue(t.Context(), client.QueueConfig{Name: "q", CatchAll: true, Where: "region ="}); !errors.Is(err, client.ErrInvalid) {
			t.Errorf("a malformed condition gives %v", err)
		}
		if _, err := c.CreateQueue(t.Context(), client.QueueConfig{Name: "q", CatchAll: true, Where: condition}); err != nil {
			t.Fatal(err)
		}
	})
	withClient("publish", func(t *testing.T, c *client.Client) {
		for _, attributes := range []map[string]string{nil, {"region": "us"}, {"region": "eu"}, {"region": "eu", "test": ""}} {
			if _, err := c.PublishConfirmed(t.Context(), client.Message{Topic: "t", Attributes: attributes}); err != nil {
				t.Fatal(err)
			}
		}
		if info, err := c.Queue(t.Context(), "q"); err != nil || info.Messages != 1 || info.Config.Where != condition {
			t.Errorf("the queue is %+v: %v", info, err)
		}
	})
}
