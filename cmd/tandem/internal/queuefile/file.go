// Package queuefile reads the files of `tandem queue apply`. Their keys are the
// flags of `tandem queue create`, which this package also defines. It reads
// RabbitMQ's exported definitions too.
package queuefile

import (
	"slices"
	"strconv"

	"github.com/spf13/pflag"

	"example.com/tandem/impl/client"
	"example.com/tandem/model/gateway/pubsub/api"
	"example.com/tandem/model/yamlfile"
)

// MaxBytes is the size of the largest queue file.
const MaxBytes = 16 << 20

const (
	fileVersion = 1
	maxItems    = 1 << 14
)

var fileFormat = yamlfile.Format{
	MaxBytes: MaxBytes,
	TooLarge: "split it, and apply each part",
	Empty:    "begin it with queues:",
	Hints: map[string]yamlfile.Hint{
		"bindings": {Key: "bind"}, "filter": {Key: "bind"}, "filters": {Key: "bind"}, "where": {Key: "filter"},
		"token": yamlfile.SecretHint, "tokens": yamlfile.SecretHint, "password": yamlfile.SecretHint, "secret": yamlfile.SecretHint,
	},
}

// File is what a queue file declares.
type File struct {
	Queues []client.QueueConfig
	PubSub api.Declaration
}

// Parse reads a queue file. Errors name path, a line and a key.
func Parse(path string, data []byte) (declared File, err error) {
	file, err := fileFormat.Read(path, data)
	if err != nil {
		return declared, err
	}
	file.CheckVersion(fileVersion)
	fields, seen := file.Fields("queues", "version", "project", "topics", "subscriptions"), map[string]bool{}
	if !fields["topics"].Present() && !fields["subscriptions"].Present() {
		fields["queues"].Required("queues: [{name: jobs, bind: jobs/#}]")
	}
	declared.PubSub = readPubSub(fields)
	for _, v := range fields["queues"].List(maxItems) {
		config := readQueue(v)
		if seen[config.Name] {
			v.Fail("queue %q is declared twice", config.Name)
		}
		seen[config.Name], declared.Queues = true, append(declared.Queues, config)
	}
	return declared, file.Err()
}

func readQueue(v yamlfile.Value) (config client.QueueConfig) {
	settings, keys := Flags(&config), []string{"name", "bind"}
	settings.VisitAll(func(flag *pflag.Flag) { keys = append(keys, flag.Name) })
	fields := v.Fields(keys...)
	config.Name = fields["name"].Required("name: jobs").Text("")
	if bind := fields["bind"]; bind.IsNull() {
		bind.Text("") // Text fails with the advice to put quotes around a #.
	}
	for _, binding := range fields["bind"].List(maxItems) {
		config.Bindings = append(config.Bindings, readBinding(binding))
	}
	settings.VisitAll(func(flag *pflag.Flag) {
		value := fields[flag.Name]
		if !value.Present() {
			return
		}
		text := value.Text("")
		if flag.Value.Type() == "bool" {
			text = strconv.FormatBool(readBool(value))
		}
		if err := flag.Value.Set(text); err != nil {
			value.Fail("%v", err)
		}
	})
	if err := Check(config); err != nil {
		v.Fail("%v", err)
	}
	return config
}

func readBool(v yamlfile.Value) bool {
	return slices.Contains([]string{"true", "yes", "on"}, v.Choice("false", "true", "no", "yes", "off", "on"))
}

func readBinding(v yamlfile.Value) (binding client.Binding) {
	if !v.IsMapping() {
		binding.Filter.Pattern = v.Text("")
		return binding
	}
	fields := v.Fields("filter", "dialect", "attributes", "match")
	binding.Filter.Pattern = fields["filter"].Required("filter: jobs/#").Text("")
	binding.Attributes, binding.MatchAny = fields["attributes"].Pairs(), fields["match"].Choice("all", "any") == "any"
	if err := binding.Filter.Dialect.UnmarshalText([]byte(fields["dialect"].Word("mqtt"))); err != nil {
		fields["dialect"].Fail("%v", err)
	}
	return binding
}
