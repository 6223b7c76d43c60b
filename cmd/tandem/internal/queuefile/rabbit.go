package queuefile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/transform"

	"example.com/tandem/cmd/tandem/internal/localfile"
	"example.com/tandem/model/gateway/rabbit/definitions"
	"example.com/tandem/model/yamlfile"
)

// Export is what a file of RabbitMQ's definitions holds.
type Export struct {
	definitions.Definitions
	// Omissions is what no Tandem broker has a place for. The file's password hashes and
	// addresses are not kept, so they are neither sent nor shown.
	Omissions []definitions.Omission
}

// object is a JSON object whose values have yet to be read.
type object = map[string]json.RawMessage

// The keys that tell RabbitMQ's definitions from a queue file that is written as JSON.
var (
	exportKeys = []string{
		"rabbit_version", "rabbitmq_version", "product_name", "product_version",
		"rabbitmq_definition_format", "original_cluster_name", "original_vhost_name", "explanation",
		"vhosts", "exchanges", "bindings", "users", "permissions", "topic_permissions", "policies", "parameters", "global_parameters",
	}
	exportedQueueKeys = []string{"vhost", "durable", "auto_delete", "arguments"}
	exportKeyPattern  = regexp.MustCompile(`"(` + strings.Join(slices.Concat(exportKeys, exportedQueueKeys), "|") + `)"\s*:`)
)

// IsExport reports whether data is meant as RabbitMQ's definitions, and not as a queue file.
func IsExport(data []byte) bool {
	text := decodeText(data)
	var top object
	if json.Unmarshal(text, &top) != nil {
		// A damaged export should get JSON's error, and a queue file may be YAML in braces.
		inBraces := bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))
		return (inBraces && exportKeyPattern.Match(text) || bytes.Contains(text, []byte(`"rabbit_version"`))) && !isQueueFile(data)
	}
	var queues []object
	_ = json.Unmarshal(top["queues"], &queues) // Whichever reader is chosen reports a bad list.
	return hasAny(top, exportKeys) || slices.ContainsFunc(queues, func(queue object) bool { return hasAny(queue, exportedQueueKeys) })
}

func isQueueFile(data []byte) bool {
	_, err := Parse("", data)
	return err == nil
}

func hasAny(fields object, keys []string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return fields[key] != nil })
}

func decodeText(data []byte) []byte {
	if text, _, err := transform.Bytes(localfile.TextDecoder(), data); err == nil {
		return text
	}
	return data
}

// ParseExport reads RabbitMQ's definitions. The export of a single virtual host does not name
// that host, so whatever has none is put in virtualHost.
func ParseExport(path string, data []byte, virtualHost string) (*Export, error) {
	r := exportReader{path: path, virtualHost: virtualHost}
	text := decodeText(data)
	if len(data) > MaxBytes {
		return nil, r.errorf("", "the file is larger than the limit of %d bytes; export each virtual host by itself", MaxBytes)
	}
	if !utf8.Valid(text) {
		return nil, r.errorf("", "the file is not UTF-8, so its names would be misread; save it as UTF-8")
	}
	if err := json.Unmarshal(text, &r.top); err != nil {
		failure := r.errorf("", "RabbitMQ's definitions are not valid JSON (%v)", err)
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			failure.Line = 1 + bytes.Count(text[:syntax.Offset], []byte("\n"))
		}
		return nil, failure
	}
	r.each("vhosts", r.readVirtualHost)
	r.each("exchanges", r.readExchange)
	r.each("queues", r.readQueue)
	r.each("bindings", r.readBinding)
	r.readUnsupported()
	return &r.Export, r.err
}

// exportReader keeps the first mistake, as yamlfile does.
type exportReader struct {
	Export
	path, virtualHost string
	top               object
	err               error
}

func (r *exportReader) errorf(key, format string, args ...any) *yamlfile.Error {
	return &yamlfile.Error{File: r.path, Key: key, Problem: fmt.Sprintf(format, args...)}
}

// entry is one member of a list in the file.
type entry struct {
	reader *exportReader
	place  string
	// unread loses each key as it is read.
	unread object
}

func (r *exportReader) each(section string, read func(entry)) {
	var list []object
	if r.err == nil && r.top[section] != nil && json.Unmarshal(r.top[section], &list) != nil {
		r.err = r.errorf(section, "expected a list of objects")
	}
	for i := 0; i < len(list) && r.err == nil; i++ {
		read(entry{r, fmt.Sprintf("%s[%d]", section, i+1), list[i]})
	}
}

func (e entry) fail(key, format string, args ...any) {
	if e.reader.err == nil {
		e.reader.err = e.reader.errorf(e.place+"."+key, format, args...)
	}
}

// field reads a key of an entry, or returns the fallback if that is missing or null.
func field[T any](e entry, key string, fallback T) T {
	text := e.unread[key]
	delete(e.unread, key)
	if text == nil {
		return fallback
	}
	err := json.Unmarshal(text, &fallback)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		e.fail(key, "expected a %v, not a %s", wrong.Type.Kind(), wrong.Value)
	} else if err != nil {
		e.fail(key, "%v", err)
	}
	return fallback
}

func (e entry) required(key string) string {
	text := field[*string](e, key, nil)
	if text == nil {
		e.fail(key, "is missing")
		return ""
	}
	return *text
}

func (e entry) virtualHost() string { return cmp.Or(field(e, "vhost", ""), e.reader.virtualHost) }

// omitUnread reports the keys that nothing has read, unless they are empty.
func (e entry) omitUnread(item definitions.Item) {
	for _, key := range slices.Sorted(maps.Keys(e.unread)) {
		if !isEmpty(e.unread[key]) {
			e.reader.omit(definitions.Item{Kind: key + " of " + item.Kind, VirtualHost: item.VirtualHost, Name: item.Name}, "Tandem has no such setting")
		}
	}
}

func isEmpty(value json.RawMessage) bool {
	return slices.Contains([]string{"null", `""`, "[]", "{}", "false"}, string(bytes.Join(bytes.Fields(value), nil)))
}

func (r *exportReader) omit(item definitions.Item, reason string) {
	r.Omissions = append(r.Omissions, definitions.Omission{Item: item, Reason: reason})
}

func (r *exportReader) readVirtualHost(e entry) {
	host := definitions.VirtualHost{Name: e.required("name")}
	// These only describe a host, or choose among types of queue that are all the same here.
	for _, key := range []string{"metadata", "description", "tags", "default_queue_type"} {
		delete(e.unread, key)
	}
	e.omitUnread(host.Item())
	r.VirtualHosts = append(r.VirtualHosts, host)
}

func (r *exportReader) readExchange(e entry) {
	exchange := definitions.Exchange{
		VirtualHost: e.virtualHost(), Name: e.required("name"), Type: e.required("type"),
		Durable: field(e, "durable", true), AutoDelete: field(e, "auto_delete", false), Internal: field(e, "internal", false),
		Arguments: field[definitions.Arguments](e, "arguments", nil),
	}
	e.omitUnread(exchange.Item())
	r.Exchanges = append(r.Exchanges, exchange)
}

func (r *exportReader) readQueue(e entry) {
	queue := definitions.Queue{
		VirtualHost: e.virtualHost(), Name: e.required("name"),
		Durable: field(e, "durable", true), AutoDelete: field(e, "auto_delete", false),
		Arguments: field[definitions.Arguments](e, "arguments", nil),
	}
	delete(e.unread, "type") // The argument x-queue-type repeats it.
	e.omitUnread(queue.Item())
	r.Queues = append(r.Queues, queue)
}

func (r *exportReader) readBinding(e entry) {
	binding := definitions.Binding{
		VirtualHost: e.virtualHost(), Source: e.required("source"), Destination: e.required("destination"),
		DestinationType: field(e, "destination_type", definitions.KindQueue), RoutingKey: field(e, "routing_key", ""),
		Arguments: field[definitions.Arguments](e, "arguments", nil),
	}
	if binding.DestinationType != definitions.KindQueue && binding.DestinationType != definitions.KindExchange {
		e.fail("destination_type", `is %q; write "queue" or "exchange"`, binding.DestinationType)
	}
	e.omitUnread(binding.Item())
	r.Bindings = append(r.Bindings, binding)
}

// readUnsupported reports each entry of the sections that Tandem has no place for.
func (r *exportReader) readUnsupported() {
	const setRights = "give the user publish, subscribe and admin filters in the broker's settings file"
	for _, section := range []struct{ key, kind, nameKey, reason string }{
		{"users", "user", "name", "users log in with tokens, which are set in the broker's settings file"},
		{"permissions", "permissions of", "user", setRights},
		{"topic_permissions", "topic permissions of", "user", setRights},
		{"policies", "policy", "name", "Tandem has no policies; give queues and exchanges the same settings as arguments"},
		{"parameters", "parameter", "name", "Tandem has no shovels, federation or other runtime parameters"},
		{"global_parameters", "global parameter", "name", "Tandem has no runtime parameters"},
	} {
		r.each(section.key, func(e entry) {
			item := definitions.Item{Kind: field(e, "component", section.kind), VirtualHost: field(e, "vhost", ""), Name: field(e, section.nameKey, "")}
			r.omit(item, section.reason)
		})
	}
	for _, key := range slices.Sorted(maps.Keys(r.top)) {
		if key != "queues" && !slices.Contains(exportKeys, key) && !isEmpty(r.top[key]) {
			r.omit(definitions.Item{Kind: "section", Name: key}, "Tandem does not know it")
		}
	}
}
