package report

import (
	"encoding/xml"
	"strings"
	"testing"

	"example.com/tandem/netem/internal/verdict"
	"example.com/tandem/netem/latency"
)

func samples(count int, subscriber string, nanoseconds func(i int) int64) []latency.Sample {
	var all []latency.Sample
	for i := range count {
		due := int64(i) * 1e6
		all = append(all, latency.Sample{Publisher: "p", Subscriber: subscriber, Sequence: uint64(i + 1), Due: due, Received: due + nanoseconds(i)})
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
	judgement := verdict.Judge(latency.Of(run), []latency.Distribution{latency.Of(run)}, verdict.Tolerance{})
	page := render(t, Page{
		Title: markup, Facts: []Fact{{markup, markup}}, Warnings: []string{markup},
		Judgement: &judgement, Predicted: latency.Of(run), Runs: [][]latency.Sample{run, run},
	})
	for _, banned := range []string{"<script", "src=", "href=", "url(", "NaN"} {
		if strings.Contains(page, banned) {
			t.Errorf("the page contains %s", banned)
		}
	}
	if !strings.Contains(page, "<td>measured</td><td>40000</td>") || !strings.Contains(page, "<td>5.499</td>") {
		t.Error("the page lacks the count or the median")
	}
	if plots := strings.Count(page, "<svg"); plots != 6 || len(page) > 300_000 {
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
		page := render(t, Page{Runs: [][]latency.Sample{run, nil}})
		if strings.Contains(page, "NaN") || strings.Contains(page, "Inf") || strings.Contains(page, "<svg") != (run != nil) {
			t.Errorf("%s: the page is broken", name)
		}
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
