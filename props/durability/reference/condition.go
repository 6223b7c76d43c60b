package reference

import (
	"slices"

	"example.com/tandem/model/durable"
)

// Condition is a value of QueueConfig.Where, and what it means.
type Condition struct {
	Text  string
	holds func(attributes map[string]string) bool
}

// Conditions are those that workloads use. The first is none.
var Conditions = []Condition{
	{"", func(map[string]string) bool { return true }},
	{`attributes.a = "1"`, func(m map[string]string) bool { return m["a"] == "1" }},
	{`NOT attributes:b`, func(m map[string]string) bool { return !has(m, "b") }},
	{`attributes:b OR hasPrefix(attributes.a, "2")`, func(m map[string]string) bool { return has(m, "b") || m["a"] == "2" }},
}

func has(attributes map[string]string, key string) bool {
	_, found := attributes[key]
	return found
}

// Meets reports whether a message meets a queue's condition.
func Meets(q *durable.QueueConfig, attributes map[string]string) bool {
	return Conditions[slices.IndexFunc(Conditions, func(c Condition) bool { return c.Text == q.Where })].holds(attributes)
}
