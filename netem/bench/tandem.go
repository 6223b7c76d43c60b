package bench

import (
	"context"
	"fmt"
	"math/rand/v2"

	"example.com/tandem/impl/client"
)

// TandemRig returns a rig for a worker command that knows its broker. Its topics
// are new, so that measurements do not hear one another.
func TandemRig(worker []string) Rig {
	base := fmt.Sprintf("bench/%08x", rand.Uint32())
	return Rig{Worker: worker, Forth: Path{base + "/forth", base + "/forth"}, Back: Path{base + "/back", base + "/back"}}
}

// Tandem is the Endpoint of a client.
type Tandem struct {
	Context context.Context //nolint:containedctx // it is the worker's lifetime
	Client  *client.Client
	Job     Job
	Options []client.SubscribeOption
}

// Send implements Endpoint.
func (t *Tandem) Send(payload []byte, _ bool) error {
	return t.Client.Publish(t.Context, t.Job.Out, payload)
}

// Listen implements Endpoint.
func (t *Tandem) Listen(handler func([]byte)) error {
	_, err := t.Client.SubscribeFunc(t.Context, t.Job.In, func(m client.Message) { handler(m.Payload) }, t.Options...)
	return err
}
