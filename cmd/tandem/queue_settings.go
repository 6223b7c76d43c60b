package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"example.com/tandem/impl/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/units"
)

// queueSettings returns flags that stand for config's fields, and leaves those as
// they are. The one list gives the flags of create, the keys of a queue file,
// and the lines of show and of a difference.
func queueSettings(config *client.QueueConfig) *pflag.FlagSet {
	flags := pflag.NewFlagSet("queue", pflag.ContinueOnError)
	flags.SortFlags = false
	duration := func(field *time.Duration) unitFlag[time.Duration] { return durationFlag(field, *field).positive() }
	flags.BoolVar(&config.CatchAll, "catch-all", config.CatchAll, "also take the messages that no queue's bindings match")
	flags.Var(duration(&config.AckDeadline), "ack-deadline",
		fmt.Sprintf("how long a silent consumer keeps its messages (default %v)", durable.DefaultAckDeadline))
	flags.Var(countFlag(&config.MaxAttempts, config.MaxAttempts), "max-attempts", "dead-letter a message after this many failures; 0 is no limit")
	flags.Var(duration(&config.MinBackoff), "min-backoff",
		fmt.Sprintf("the wait before a second attempt, which then doubles (default %v)", durable.DefaultMinBackoff))
	flags.Var(duration(&config.MaxBackoff), "max-backoff", fmt.Sprintf("the longest wait between attempts (default %v)", durable.DefaultMaxBackoff))
	flags.StringVar(&config.DeadLetter, "dead-letter", config.DeadLetter, "the `queue` for dead letters (default NAME.dead)")
	flags.BoolVar(&config.ExactlyOnce, "exactly-once", config.ExactlyOnce, "never redeliver while a lease is valid, even after a restart")
	flags.Var(unitFlag[time.Duration]{&config.Retention, "duration", parseRetention, formatRetention}.positive(), "retention",
		"delete a message at this age, or never with \"forever\" (default "+formatRetention(durable.DefaultRetention)+")")
	flags.Var(unitFlag[int64]{&config.MaxMessages, "number", units.ParseCount, func(n int64) string { return fmt.Sprint(n) }},
		"max-messages", "the largest backlog; 0 is no limit")
	flags.Var(unitFlag[int64]{&config.MaxBytes, "size", units.ParseSize, func(n int64) string { return formatSize(int(n)) }},
		"max-bytes", "the largest backlog, in bytes; 0 is no limit")
	flags.Var(choiceFlag{eitherFlag{&config.DropOldest, "reject", "drop-oldest"}}, "overflow", "what happens when the backlog is at its largest: reject, drop-oldest")
	flags.StringVar(&config.PushEndpoint, "push", config.PushEndpoint, "post each message to this `URL`")
	return flags
}

// queueSetting is a flag's name and its value as text.
type queueSetting struct{ name, value string }

// describeQueue lists every setting of a queue, its bindings first.
func describeQueue(config client.QueueConfig) (settings []queueSetting) {
	for _, binding := range config.Bindings {
		settings = append(settings, queueSetting{"bind", binding.String()})
	}
	queueSettings(&config).VisitAll(func(flag *pflag.Flag) { settings = append(settings, queueSetting{flag.Name, flag.Value.String()}) })
	return settings
}

// checkQueueConfig finds mistakes with no broker, whose limits may be tighter.
func checkQueueConfig(config client.QueueConfig) error {
	config = durable.WithDefaults(config)
	return durable.CheckQueue(&config, widestLimits)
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

// eitherFlag is a boolean that is typed as one of two words.
type eitherFlag struct {
	value   *bool
	off, on string
}

func (f eitherFlag) String() string {
	if *f.value {
		return f.on
	}
	return f.off
}

func (f eitherFlag) UnmarshalText(text []byte) error {
	word := strings.ToLower(strings.TrimSpace(string(text)))
	if word != f.off && word != f.on {
		return fmt.Errorf("%q is not %s or %s", text, f.off, f.on)
	}
	*f.value = word == f.on
	return nil
}

// attributesFlag gathers KEY=VALUE pairs. A value may hold commas and equals signs.
type attributesFlag struct{ pairs *map[string]string }

func (attributesFlag) Type() string   { return "key=value" }
func (attributesFlag) String() string { return "" }

func (f attributesFlag) Set(text string) error {
	key, value, found := strings.Cut(text, "=")
	if _, repeated := (*f.pairs)[key]; repeated || !found || key == "" {
		return errors.New("write KEY=VALUE, once for each key")
	}
	if *f.pairs == nil {
		*f.pairs = map[string]string{}
	}
	(*f.pairs)[key] = value
	return nil
}
