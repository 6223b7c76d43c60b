package deploy

import (
	"testing"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
)

// manage makes an admin call from a new client, and returns its answer.
func manage(t *testing.T, d *Deployment, node *Node, request durable.Manage) (answer *durable.Managed) {
	t.Helper()
	c := d.NewClient(d.Config.Client).Start(node)
	c.Do(func() {
		c.Call(client.Call{Op: client.OpManage, Manage: &request}, func(result client.Result) {
			if result.Err != nil {
				t.Fatal(result.Err)
			}
			answer = result.Managed
			c.Call(client.Call{Op: client.OpClose}, nil)
		})
	})
	if !d.RunUntil(time.Minute, func() bool { return !c.Running() }) {
		t.Fatal("the call did not return")
	}
	return answer
}

func TestAQueueOutlivesAFaultUnlessItsOnlyDiskIsLost(t *testing.T) {
	for _, members := range []int{0, 3} {
		for _, fault := range []Action{Crash, PowerOff, Shutdown, Damage, Wipe} {
			config := DefaultConfig()
			config.Members, config.SyncTime = members, time.Millisecond
			d := Start(config)
			admin, victim := d.AddNode("admin"), d.Brokers[0]
			queue := durable.QueueConfig{Name: "q", Bindings: []durable.Binding{{Filter: topic.Filter{Pattern: "q"}}}}
			manage(t, d, admin, durable.Manage{Operation: durable.CreateQueue, Queue: queue})

			before := victim.Process
			d.Inject(Fault{Do: fault, Node: &victim.Node, Delay: time.Second}, time.Second)
			d.Run(5 * time.Second)
			if before.Alive() || !victim.Running() {
				t.Errorf("%s, with %d members: the broker was not restarted", fault, members)
			}
			kept := len(manage(t, d, admin, durable.Manage{Operation: durable.ListQueues}).Queues) > 0
			if lost := members == 0 && (fault == Damage || fault == Wipe); kept == lost {
				t.Errorf("%s, with %d members: the queue was kept: %v", fault, members, kept)
			}
		}
	}
}

func TestMessagesWaitInOrderUnlessCanceled(t *testing.T) {
	d := Start(DefaultConfig())
	c := d.NewClient(d.Config.Client).Start(d.AddNode("publisher"))
	var ended string
	c.Do(func() {
		for _, name := range []string{"a", "b", "c"} {
			cancel := c.Publish(&message.Message{Topic: name}, func(_ uint64, err error) {
				ended += name
				if (err != nil) != (name == "b") {
					t.Errorf("the message on %s ended with %v", name, err)
				}
			})
			if name == "b" {
				cancel()
			}
		}
	})
	d.Run(time.Minute)
	if ended != "bac" || c.Waiting() != 0 {
		t.Errorf("the messages ended in the order %q, and %d wait", ended, c.Waiting())
	}
}
