package queuefile

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"example.com/tandem/cmd/tandem/internal/flagvalue"
	"example.com/tandem/impl/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/units"
)

// Flags returns flags that stand for config's fields, and leaves the fields as
// they are. This one list gives the flags of create, the keys of a queue file,
// and the lines of show and of a difference.
func Flags(config *client.QueueConfig) *pflag.FlagSet {
	flags := pflag.NewFlagSet("queue", pflag.ContinueOnError)
	flags.SortFlags = false
	duration := func(field *time.Duration) flagvalue.Unit[time.Duration] {
		return flagvalue.Duration(field, *field).Positive()
	}
	flags.BoolVar(&config.CatchAll, "catch-all", config.CatchAll, "also take the messages, on any topic of the whole broker, that no queue's bindings match")
	flags.StringVar(&config.Where, "where", config.Where,
		"take only the messages whose attributes pass this `filter`, in Google Pub/Sub's language, such as 'attributes.region = \"eu\" AND NOT attributes:test'")
	flags.Var(duration(&config.AckDeadline), "ack-deadline",
		fmt.Sprintf("how long a silent consumer keeps its messages (default %v)", durable.DefaultAckDeadline))
	flags.Var(flagvalue.Count(&config.MaxAttempts, config.MaxAttempts), "max-attempts", "dead-letter a message after this many failures; 0 is no limit")
	flags.Var(duration(&config.MinBackoff), "min-backoff",
		fmt.Sprintf("the wait before a second attempt, which then doubles (default %v)", durable.DefaultMinBackoff))
	flags.Var(duration(&config.MaxBackoff), "max-backoff", fmt.Sprintf("the longest wait between attempts (default %v)", durable.DefaultMaxBackoff))
	flags.StringVar(&config.DeadLetter, "dead-letter", config.DeadLetter, "the `queue` for dead letters (default NAME.dead)")
	flags.BoolVar(&config.ExactlyOnce, "exactly-once", config.ExactlyOnce, "never redeliver while a lease is valid, even after a restart")
	flags.Var(flagvalue.New(&config.Retention, "duration", parseRetention, formatRetention).Positive(), "retention",
		"delete a message at this age, or never with \"forever\" (default "+formatRetention(durable.DefaultRetention)+")")
	flags.Var(flagvalue.New(&config.MaxMessages, "number", units.ParseCount, func(n int64) string { return fmt.Sprint(n) }),
		"max-messages", "the largest backlog; 0 is no limit")
	flags.Var(flagvalue.New(&config.MaxBytes, "size", units.ParseSize, func(n int64) string { return flagvalue.FormatSize(int(n)) }),
		"max-bytes", "the largest backlog, in bytes; 0 is no limit")
	flags.Var(flagvalue.Named{Enum: flagvalue.Either{Value: &config.DropOldest, Off: "reject", On: "drop-oldest"}}, "overflow", "what happens when the backlog is at its largest: reject, drop-oldest")
	flags.StringVar(&config.PushEndpoint, "push", config.PushEndpoint, "post each message to this `URL`")
	flags.BoolVar(&config.KeepAcked, "keep-acked", config.KeepAcked, "keep acknowledged messages until their retention ends, so that a seek can replay them")
	flags.BoolVar(&config.KeyBatches, "key-batches", config.KeyBatches, "send an ordering key's messages ahead to the consumer that holds the key")
	flags.BoolVar(&config.AutoDelete, "auto-delete", config.AutoDelete, "delete the queue when its last consumer goes")
	flags.Var(flagvalue.New(&config.DeleteUnused, "duration", units.ParseDuration, formatRetention), "delete-unused",
		"delete the queue once it has been unused for this long; 0 is never")
	return flags
}

// Setting is a flag's name and its value as text.
type Setting struct{ Name, Value string }

// Describe lists every setting of a queue, its bindings first.
func Describe(config client.QueueConfig) (settings []Setting) {
	for _, binding := range config.Bindings {
		settings = append(settings, Setting{"bind", binding.String()})
	}
	Flags(&config).VisitAll(func(flag *pflag.Flag) { settings = append(settings, Setting{flag.Name, flag.Value.String()}) })
	return settings
}

// Check finds the mistakes that need no broker. The broker's limits may be tighter.
func Check(config client.QueueConfig) error {
	config = durable.WithDefaults(config)
	return durable.CheckQueue(&config, topic.Limits{Levels: math.MaxInt})
}

func parseRetention(text string) (time.Duration, error) {
	if strings.EqualFold(strings.TrimSpace(text), "forever") {
		return client.Forever, nil
	}
	return units.ParseDuration(text)
}

func formatRetention(retention time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case retention == client.Forever:
		return "forever"
	case retention%day == 0:
		return fmt.Sprintf("%dd", retention/day)
	}
	return retention.String()
}
