package queuefile

import (
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"example.com/tandem/model/gateway/rabbit/definitions"
)

func TestAnExportIsToldFromAQueueFile(t *testing.T) {
	for text, want := range map[string]bool{
		`{"rabbit_version": "3.10.8"}`:                 true,
		`{"queues": [{"name": "a", "durable": true}]}`: true,
		"// a note\n" + `{"rabbit_version": "3.10.8"}`: true,
		`{"exchanges": [{"name": "cut short`:           true,
		`{"queues": [{"name": "a", "bind": "a/#"}]}`:   false,
		`queues: [{name: a}]`:                          false,
		`{"queues": [{"name": "a", "bind": {"filter": "a", "attributes": {"users": "x"}}, "misspelt": 1}]}`: false,
		`{queues: [{name: a, bind: {filter: a, attributes: {"users": x}}}]}`:                                false,
	} {
		if got := IsExport([]byte(text)); got != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
}

func TestAnExportKeepsItsTopologyAndNoSecret(t *testing.T) {
	data, err := os.ReadFile("../../testdata/rabbitmq-definitions.json")
	if err != nil {
		t.Fatal(err)
	}
	export, err := ParseExport("d.json", data, "/")
	if err != nil {
		t.Fatal(err)
	}
	want := definitions.Binding{
		VirtualHost: "shop", Source: "tiers", Destination: "gold", DestinationType: "queue",
		Arguments: definitions.Arguments{{Name: "tier", Value: int64(1)}, {Name: "x-match", Value: "all"}},
	}
	if len(export.VirtualHosts) != 2 || len(export.Exchanges) != 3 || len(export.Queues) != 3 || !reflect.DeepEqual(export.Bindings[3], want) {
		t.Errorf("got %+v", export.Definitions)
	}
	var omitted []string
	for _, omission := range export.Omissions {
		omitted = append(omitted, omission.String())
	}
	if got := strings.Join(omitted, "; "); got != "limits of vhost shop; user shop; permissions of shop in vhost shop; policy expiry; shovel to-archive" {
		t.Errorf("omitted %s", got)
	}
	if text := fmt.Sprintf("%+v", export); strings.Contains(text, "secret") || strings.Contains(text, "c2Vj") {
		t.Errorf("a secret is in %s", text)
	}
	// This is how PowerShell saves what rabbitmqctl prints.
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(data)
	if again, err := ParseExport("d.json", wide, "/"); err != nil || !IsExport(wide) || !reflect.DeepEqual(again, export) {
		t.Errorf("as UTF-16: %+v, %v", again, err)
	}
}

func TestTheExportOfOneHostTakesTheGivenName(t *testing.T) {
	export, err := ParseExport("d.json", []byte(`{"queues": [{"name": "a", "arguments": null, "bind": "x"}], "streams": [1]}`), "shop")
	if err != nil || !reflect.DeepEqual(export.Queues, []definitions.Queue{{VirtualHost: "shop", Name: "a", Durable: true}}) || len(export.Omissions) != 2 {
		t.Errorf("got %+v, %v", export, err)
	}
}

func TestAMistakeInAnExportGetsItsPlace(t *testing.T) {
	for text, cause := range map[string]string{
		"{\"queues\": [\n{\"name\": \"a\",}]}":                                                                       `d.json:2: .*not valid JSON`,
		`{"queues": {"name": "a"}}`:                                                                                  `queues: expected a list`,
		`{"queues": [{"name": "a"}, {"durable": true}]}`:                                                             `queues\[2\].name: is missing`,
		`{"queues": [{"name": "a", "durable": "yes"}]}`:                                                              `durable: expected a bool, not a string`,
		`{"queues": [{"name": "a", "arguments": [1]}]}`:                                                              `arguments must be an object`,
		"{\"queues\": [{\"name\": \"caf\xe9\"}]}":                                                                    `not UTF-8`,
		`{"bindings": [{"source": "a", "destination": "b", "destination_type": "topic"}]}`:                           `write "queue" or "exchange"`,
		`{"queues": [{"name": "a", "arguments": {"a": ` + strings.Repeat("[", 99) + strings.Repeat("]", 99) + `}}]}`: `nested more than`,
	} {
		if _, err := ParseExport("d.json", []byte(text), "/"); err == nil || !regexp.MustCompile(cause).MatchString(err.Error()) {
			t.Errorf("%s: got %v, want %s", text, err, cause)
		}
	}
}
