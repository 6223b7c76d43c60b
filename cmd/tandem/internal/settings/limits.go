package settings

import (
	"strings"

	"github.com/spf13/pflag"

	"example.com/tandem/cmd/tandem/internal/flagvalue"
	"example.com/tandem/impl/broker"
	"example.com/tandem/model/units"
	"example.com/tandem/model/yamlfile"
)

// userLimitPrefix makes a flag's name from a userLimit's key.
const userLimitPrefix = "max-user-"

// unlimited is the word that lifts a limit.
const unlimited = "unlimited"

// userLimit is one of a user's limits, under its key in the user's "limits".
type userLimit struct {
	key   string
	value pflag.Value
	usage string
}

func userLimits(limits *broker.UserLimits) []userLimit {
	return []userLimit{
		{"connections", liftable(flagvalue.Count(&limits.Connections, 0), &limits.Connections), "the most connections of one user"},
		{"queues", liftable(flagvalue.Count(&limits.Queues, 0), &limits.Queues), "the most durable subscriptions of one user"},
		{"stored-bytes", liftable(flagvalue.New(&limits.StoredBytes, "size", units.ParseSize, formatSize), &limits.StoredBytes),
			"the most bytes stored for one user"},
	}
}

func formatSize(bytes int64) string { return flagvalue.FormatSize(int(bytes)) }

// AddUserLimitFlags adds the flags that set the limits of users who have none of their own.
func AddUserLimitFlags(flags *pflag.FlagSet, limits *broker.UserLimits) {
	for _, limit := range userLimits(limits) {
		flags.Var(limit.value, userLimitPrefix+limit.key, limit.usage)
	}
}

func readUserLimits(v yamlfile.Value) (limits broker.UserLimits) {
	var keys []string
	for _, limit := range userLimits(&limits) {
		keys = append(keys, limit.key)
	}
	fields := v.Fields(keys...)
	for _, limit := range userLimits(&limits) {
		if field := fields[limit.key]; field.Present() {
			if err := limit.value.Set(strings.TrimSpace(field.Text(""))); err != nil {
				field.Fail("%v", err)
			}
		}
	}
	return limits
}

// liftableLimit is a positive number, or the word "unlimited".
type liftableLimit[T int | int64] struct {
	pflag.Value
	limit *T
}

func liftable[T int | int64](value flagvalue.Unit[T], limit *T) pflag.Value {
	return liftableLimit[T]{value.Positive(), limit}
}

func (l liftableLimit[T]) Set(text string) error {
	if strings.EqualFold(text, unlimited) {
		*l.limit = -1
		return nil
	}
	return l.Value.Set(text)
}

func (l liftableLimit[T]) String() string {
	if *l.limit <= 0 {
		return unlimited
	}
	return l.Value.String()
}
