package scenario

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"example.com/tandem/model/yamlfile"
)

const sample = `mode: direct
link: {delay: 5ms, jitter: 500us, loss: 0.5%, rate: 100Mbit}
switches:
  - {name: east, link: {delay: 30ms}}
broker: {link: {delay: 20ms}}
publishers:
  - {topic: prices/eur, count: 2, messages: 2000, rate: 200/s, size: 1KiB}
subscribers:
  - {filter: prices/#, count: 2}
  - {filter: [news, prices/eur], name: far, switch: east, link: {loss: 0}}
  - {filter: prices.*, dialect: amqp, overflow: latest}
faults:
  - {at: 3s, kind: crash, host: broker, for: 1s}
  - {at: 2s, kind: partition, host: far-1, peer: publisher}
`

func mustParse(t *testing.T, text string) *Scenario {
	t.Helper()
	s, err := Parse("x.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func TestExpansion(t *testing.T) {
	s := mustParse(t, sample)
	hosts := s.Hosts()
	var names []string
	for _, host := range hosts {
		names = append(names, host.Name)
	}
	equal(t, "names", strings.Join(names, " "), "broker publisher-1 publisher-2 subscriber-1 subscriber-2 far-1 subscriber-3")
	base := Link{Delay: 5e6, Jitter: 5e5, Loss: 0.005, BitsPerSecond: 1e8, Queue: DefaultQueue}
	broker, trunk, far := base, base, base
	broker.Delay, trunk.Delay, far.Loss = 20e6, 30e6, 0
	equal(t, "links", []Link{hosts[0].Link, s.Switches[hosts[5].Switch].Link, hosts[5].Link}, []Link{broker, trunk, far})
	equal(t, "round trip", s.RoundTrip(hosts[5].Place), 2*(5+30+20)*time.Millisecond)
	equal(t, "expected", s.Expected(), 3*2*2000)
	equal(t, "last due", s.LastDue(), 9995*time.Millisecond)
	equal(t, "faults", s.Faults, []Fault{
		{Kind: Partition, At: 2e9, Hosts: []int{5}, Peers: []int{1, 2}},
		{Kind: Crash, At: 3e9, For: 1e9, Hosts: []int{0}},
	})
}

func TestAHostOverridesTheCongestionControlAndTheBursts(t *testing.T) {
	equal(t, "the default", mustParse(t, sample).Broker.Congestion, Cubic)
	s := mustParse(t, `{congestion: BBR, link: {loss: 1%, loss-burst: 4}, broker: {congestion: reno},
  publishers: [{topic: a, link: {loss-burst: 1}}], subscribers: [{filter: a, congestion: cubic}]}`)
	equal(t, "controls", []Congestion{s.Broker.Congestion, s.Publishers[0].Congestion, s.Subscribers[0].Congestion}, []Congestion{Reno, BBR, Cubic})
	equal(t, "bursts", []int{s.Broker.Link.LossBurst, s.Publishers[0].Link.LossBurst}, []int{4, 1})
}

func TestFilesAsPeopleTypeThem(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	for name, text := range map[string]string{
		"BOM and CRLF":    "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"),
		"UTF-16":          utf16,
		"Windows-1252":    strings.Replace(sample, "500us", "500\xb5s", 1),
		"pasted spaces":   strings.ReplaceAll(sample, " ", "\u00a0"),
		"document marks":  "---\nversion: 1\n" + sample + "---\n",
		"case and spaces": strings.NewReplacer("mode: direct", "Mode: Direct", " 5ms", " 5 ms", "Mbit", "mbit").Replace(sample),
		"anchors":         strings.NewReplacer("link: {delay: 5ms", "link: &l {delay: 5ms", "{delay: 20ms}", "{<<: *l, delay: 20ms}").Replace(sample),
	} {
		equal(t, name, mustParse(t, text), mustParse(t, sample))
	}
}

func TestMistakes(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{"delay: 5ms", "delay: 5", `x.yaml:2: link.delay: "5" is missing its unit; write 5ms`},
		{"jitter", "jiter", `x.yaml:2: link: unknown key "jiter"; did you mean "jitter"?`},
		{"delay: 5ms", "delay:5ms", "put a space after the colon"},
		{"0.5%", "0,5%", "a comma starts a new key"},
		{"0.5%", "100%", "link.loss: \"100%\" is out of range"},
		{"0.5%", "0.5%, burst: 3", `did you mean "loss-burst"?`},
		{"0.5%", "0.5%, loss-burst: 0", "from 1 to 1000"},
		{"mode: direct", "congestion: bbr2", `did you mean "bbr"?`},
		{"mode: direct", "mode: drect", `x.yaml:1: mode: unknown value "drect"; did you mean "direct"?`},
		{"mode: direct", "novel: 1\nversion: 2", "x.yaml:2: version: this build reads version 1"},
		{"mode: direct", "version: 0", `x.yaml:1: version: "0" is not a version`},
		{"mode: direct", "mode: direct\nMode: routing", "x.yaml:2: mode: also set on line 1"},
		{"topic: prices/eur, ", "", "x.yaml:7: publishers[1].topic: is missing"},
		{"topic: prices/eur", "topic: prices/+", "x.yaml:7: publishers[1].topic: "},
		{"topic: prices/eur", "topic: other", "no filter matches"},
		{"prices/#", "prices/#/x", "x.yaml:9: subscribers[1].filter: "},
		{"{filter: prices/#, count: 2}", "filter: #", "needs quotes"},
		{"#, count: 2", "#, delay: 5ms", "belongs inside a link"},
		{"#, count: 2", "#, count: 0", "from 1 to 20000"},
		{"#, count: 2", "#, count: 20000", "hosts in all"},
		{"#, count: 2", "#, count: 19000", "deliveries in all"},
		{"1KiB", "17MiB", "at most 16MiB"},
		{"switch: east", "switch: eats", `did you mean "east"?`},
		{"host: far-1", "host: far-2", `x.yaml:14: faults[2].host: no host or group is named "far-2"`},
		{"kind: crash", "kind: reset", "faults[1].for: means nothing for reset"},
		{"  - {name", "\t- {name", "x.yaml:4: not valid YAML"},
		{"publishers:", "```yaml\npublishers:", "remove the ``` lines"},
		{"broker: {link: {delay: 20ms}}", "broker: &b {<<: *b}", "inside its own anchor"},
		{"faults:", "---\nfaults:", "second document"},
		{sample, "# nothing\n", "x.yaml: the file is empty"},
	} {
		_, err := Parse("x.yaml", []byte(strings.Replace(sample, c.old, c.new, 1)))
		if _, located := errors.AsType[*yamlfile.Error](err); !located || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %q: got %v; want %q", c.new, err, c.want)
		}
	}
}
