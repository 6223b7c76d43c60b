package client_test

import (
	"errors"
	"testing"

	"example.com/tandem/model/client"
	"example.com/tandem/model/internal/transcript"
)

func TestTranscripts(t *testing.T) {
	transcript.Run(t, map[string]transcript.Command{"operator": addOperator})
}

// operator is the caller of an Admin.
type operator struct {
	*client.Admin

	node *transcript.Node
	// holding says that the operator is still writing a page, and done that the call has ended.
	holding, done bool
}

// addOperator carries out "operator NAME brokers=(A, B, ...) FRAME FIELD...".
func addOperator(w *transcript.World, l *transcript.Line) {
	name := l.Word()
	brokers, _ := l.Option("brokers")
	for i, broker := range brokers {
		brokers[i] = transcript.Address(broker)
	}
	call := l.Frame()
	w.Add(name, func(n *transcript.Node) transcript.Program {
		return &operator{Admin: client.NewAdmin(brokers, call), node: n}
	})
}

// Do implements transcript.Program. The commands are next-page and cancel.
func (o *operator) Do(l *transcript.Line) {
	switch l.Verb {
	case "next-page":
		o.holding = false
	case "cancel":
		o.Cancel(o.node.Now(), client.ErrCanceled)
	default:
		l.Unknown()
	}
}

// Poll implements transcript.Program.
func (o *operator) Poll() {
	if o.holding || o.done {
		return
	}
	answer, err := o.Next(o.node.Now())
	switch {
	case errors.Is(err, client.ErrWait):
		return
	case err != nil:
		o.node.Printf("fails: %v", err)
	case answer.Cluster.From != "":
		o.node.Printf("gets the view of %s, whose leader is %q", answer.Cluster.From, answer.Cluster.Leader)
	default:
		o.node.Printf("gets the page %q", answer.Pairs)
		o.holding = answer.More
	}
	o.done = !o.holding
}
