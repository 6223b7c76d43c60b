package report

import (
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/tandem/netem/internal/verdict"
	"example.com/tandem/netem/latency"
	"example.com/tandem/sim/explain"
	"example.com/tandem/sim/scenario"
	"example.com/tandem/sim/world"
)

func samples(count int, subscriber string, nanoseconds func(i int) int64) []latency.Sample {
	var all []latency.Sample
	for i := range count {
		due := int64(i) * 1e6
		all = append(all, latency.Sample{Publisher: "p", Subscriber: subscriber, Topic: subscriber, Sequence: uint64(i + 1), Due: due, Received: due + nanoseconds(i)})
	}
	return all
}

func render(t *testing.T, page Page) string {
	t.Helper()
	var out strings.Builder
	if err := page.WriteHTML(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestThePageIsSelfContainedAndKeepsTextAsText(t *testing.T) {
	const markup = "<script>x</script>"
	run := samples(20_000, markup, func(i int) int64 { return 5e6 + int64(i%1000)*1000 })
	all := []latency.Distribution{latency.Of(run)}
	topic := Topic{Topic: markup, Losses: &Losses{}, Prediction: all[0], Measured: new(all[0].Summary()), Bottleneck: markup}
	topic.Judgement = new(verdict.Judge(verdict.Prediction{Seeds: all}, all, verdict.Tolerance{}))
	s, err := scenario.Parse("test", []byte(`{publishers: {topic: "`+markup+`"}, subscribers: {filter: "`+markup+`"}}`))
	if err != nil {
		t.Fatal(err)
	}
	page := render(t, Page{
		Title: markup, Facts: []Fact{{markup, markup}}, Warnings: []string{markup},
		Topics: []Topic{topic}, Topology: TopologyOf(s, &explain.Explanation{}), Runs: [][]latency.Sample{run, run},
	})
	for _, banned := range []string{"<script", "src=", "href=", "url(", "NaN"} {
		if strings.Contains(page, banned) {
			t.Errorf("the page contains %s", banned)
		}
	}
	if !strings.Contains(page, "<td>measured</td><td>40000</td>") || !strings.Contains(page, "<td>5.499</td>") {
		t.Error("the page lacks the count or the median")
	}
	if plots := strings.Count(page, "<svg"); plots != 1+6 || len(page) > 300_000 {
		t.Errorf("%d plots in %d bytes", plots, len(page))
	}
}

func TestOddSamplesStillMakeAPage(t *testing.T) {
	for name, run := range map[string][]latency.Sample{
		"one":      samples(1, "s", func(int) int64 { return 1e6 }),
		"all zero": samples(9, "s", func(int) int64 { return 0 }),
		"negative": samples(9, "s", func(i int) int64 { return int64(i-7) * 1e9 }),
		"none":     nil,
	} {
		page := render(t, Page{Topics: topicsOf(nil, run), Runs: [][]latency.Sample{run, nil}})
		if strings.Contains(page, "NaN") || strings.Contains(page, "Inf") || strings.Contains(page, "<svg") != (run != nil) {
			t.Errorf("%s: the page is broken", name)
		}
	}
}

func TestALogsTopicsAreKeptApart(t *testing.T) {
	var log []latency.Sample
	for i := range maxGalleries + 1 {
		log = append(log, samples(9, fmt.Sprint("topic/", i), func(int) int64 { return int64(i+1) * 1e6 })...)
	}
	page := OfLogs("test", log)
	if last := page.Topics[maxGalleries]; last.Delivered != 9 || last.Measured.P50 != 9000 || !strings.Contains(page.Text(), "| topic/8   | measured |         9 | unknown | 9.000 |") {
		t.Errorf("got %+v in\n%s", last, page.Text())
	}
	if html := render(t, *page); strings.Count(html, "<svg") != 6*maxGalleries || !strings.Contains(html, "All 9 topics together") {
		t.Errorf("the page has %d plots", strings.Count(html, "<svg"))
	}
}

func TestTheTopologyHasEachGroupOnceAndMarksTheBottleneck(t *testing.T) {
	s, err := scenario.Parse("test", []byte(`{switches: [{name: a}, {name: b, parent: a, link: {rate: 10Mbit}}],
		publishers: {host: robot, switch: b, topic: t}, subscribers: [{host: robot, filter: t}, {filter: t, count: 500, switch: a}]}`))
	if err != nil {
		t.Fatal(err)
	}
	wire := world.WireID{Name: "b", Switch: true, Up: true}
	topology := TopologyOf(s, &explain.Explanation{Topics: []explain.Topic{{Bottleneck: explain.Bottleneck{Wire: &wire}}}, Links: map[world.WireID]float64{wire: 0.97}})
	var names []string
	for i, n := range topology.Nodes {
		names = append(names, n.Name)
		if slices.ContainsFunc(topology.Nodes[:i], func(o *Node) bool {
			return o.X < n.X+n.Width && n.X < o.X+o.Width && o.Top < n.Top+n.Height && n.Top < o.Top+o.Height
		}) {
			t.Errorf("%s covers another node", n.Name)
		}
	}
	last := topology.Nodes[len(names)-1].Edge
	if got := strings.Join(names, ", "); got != "core, broker, a, subscriber-1 to subscriber-500, robot, b" || !last.Bottleneck || last.Load != "97% busy up, 0% down" {
		t.Errorf("got %s, with %+v", got, last)
	}
}

func TestOverviewsOfASinglePointAreWellFormed(t *testing.T) {
	point := verdict.Quantile{Name: "p50", Predicted: 1000}
	var agreement, growth strings.Builder
	if err := WriteAgreement(&agreement, []verdict.Judgement{{Quantiles: []verdict.Quantile{point}}}); err != nil {
		t.Fatal(err)
	}
	if err := WriteGrowth(&growth, []Growth{{"paced", "direct", 1, point}}); err != nil {
		t.Fatal(err)
	}
	for _, picture := range []string{agreement.String(), growth.String()} {
		if err := xml.Unmarshal([]byte(picture), new(struct{})); err != nil || !strings.Contains(picture, "p50") {
			t.Errorf("%v in %s", err, picture)
		}
	}
}

func TestMarkdown(t *testing.T) {
	table := Table{Header: []string{"name", "ms"}}
	table.Add("a|b", Milliseconds(1234.4))
	table.Add("µ", Milliseconds(123_456))
	const want = `| name |    ms |
|------|------:|
| a\|b | 1.234 |
| µ    | 123.5 |
`
	if got := table.Markdown(); got != want {
		t.Errorf("got\n%s", got)
	}
}
