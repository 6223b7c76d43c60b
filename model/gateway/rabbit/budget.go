package rabbit

import (
	"strings"

	"example.com/tandem/model/gateway/amqp/codec"
)

const (
	// maxDefinitionBytes bounds the memory of all virtual hosts, exchanges, bindings and queues' arguments.
	maxDefinitionBytes = 256 << 20
	// These are about what a definition, a word of a topic pattern and a byte of a table take in memory.
	definitionBytes = 512
	wordBytes       = 128
	tableByteBytes  = 16
)

// budget counts that memory, by the user who asked for it. What was restored counts against nobody.
type budget struct {
	total  int
	byUser map[string]int
}

// charge is one definition's part of the budget.
type charge struct {
	user  string
	bytes int
}

func costOf(user, key string, arguments codec.Table) charge {
	return charge{user, definitionBytes + wordBytes*strings.Count(key, ".") + tableByteBytes*len(codec.AppendTable(nil, arguments))}
}

// afford returns an error unless there is room for a charge, with some left for other users.
func (b *Broker) afford(c charge) error {
	total := b.budget.total + c.bytes
	if total > maxDefinitionBytes || b.host.Policy().LeavesTooFew(b.budget.byUser[c.user], total, maxDefinitionBytes) {
		return Errorf(codec.PreconditionFailed, "exchanges, bindings and arguments have their limit of %d bytes, "+
			"of which one user may not take all", maxDefinitionBytes)
	}
	return nil
}

// add counts a charge or, with a sign of -1, refunds it.
func (b *budget) add(c charge, sign int) {
	if b.byUser == nil {
		b.byUser = map[string]int{}
	}
	b.total += sign * c.bytes
	b.byUser[c.user] += sign * c.bytes
	if b.byUser[c.user] == 0 {
		delete(b.byUser, c.user)
	}
}
