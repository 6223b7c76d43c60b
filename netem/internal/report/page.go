package report

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/tandem/netem/internal/verdict"
	"example.com/tandem/netem/latency"
)

const (
	// maxBoxes is the most boxes in one plot.
	maxBoxes = 16
	// maxGalleries is the most sets of plots on one page.
	maxGalleries = 8
)

//go:embed page.html
var pageSource string

// Fact is one line about the conditions of a measurement.
type Fact struct{ Name, Value string }

// Page is everything that a report shows.
type Page struct {
	Title string
	// Verdict is empty unless a prediction was judged.
	Verdict    verdict.Verdict
	Facts      []Fact
	Warnings   []string
	Topics     []Topic
	Objectives Objectives
	// Topology is nil for samples from a log.
	Topology *Topology
	// Runs has the samples of all topics. Simulated says that they are a prediction, and that nothing was measured.
	Runs      [][]latency.Sample
	Simulated bool
}

// gallery is the plots of one topic, or of all together.
type gallery struct {
	Heading string
	Figures []figure
}

// figure is a plot with its explanation.
type figure struct {
	Title, Caption string
	SVG            template.HTML
}

// Predicted returns the prediction for all topics together.
func (p *Page) Predicted() latency.Distribution {
	var all []latency.Distribution
	for _, topic := range p.Topics {
		all = append(all, topic.Prediction)
	}
	return latency.Pool(all)
}

// runsByTopic returns each topic's part of each run.
func (p *Page) runsByTopic() map[string][][]latency.Sample {
	if len(p.Topics) == 1 {
		return map[string][][]latency.Sample{p.Topics[0].Topic: p.Runs}
	}
	parts := map[string][][]latency.Sample{}
	for i, run := range p.Runs {
		for _, sample := range run {
			if parts[sample.Topic] == nil {
				parts[sample.Topic] = make([][]latency.Sample, len(p.Runs))
			}
			parts[sample.Topic][i] = append(parts[sample.Topic][i], sample)
		}
	}
	return parts
}

func (p *Page) distributions(predicted latency.Distribution, runs [][]latency.Sample) []named {
	var all []named
	if len(predicted) > 0 {
		all = append(all, named{predictedName, predicted})
	}
	if p.Simulated {
		return all
	}
	all = append(all, named{measuredName, latency.Of(runs...)})
	for i, run := range runs {
		if len(runs) > 1 {
			all = append(all, named{fmt.Sprintf("run %d", i+1), latency.Of(run)})
		}
	}
	return all
}

// WriteHTML writes one page that needs no other file and runs no script.
func (p *Page) WriteHTML(to io.Writer) error {
	layout, err := template.New("page").Parse(pageSource)
	if err != nil {
		return err
	}
	galleries, err := p.galleries()
	if err != nil {
		return fmt.Errorf("draw the plots: %w", err)
	}
	return layout.Execute(to, struct {
		*Page
		Sections  []section
		Galleries []gallery
	}{p, p.sections(), galleries})
}

// galleries draws each topic that had a delivery. Of more than maxGalleries topics, it draws all together and then the first.
func (p *Page) galleries() (all []gallery, err error) {
	add := func(heading string, predicted latency.Distribution, runs [][]latency.Sample) {
		if err == nil && len(all) < maxGalleries && slices.ContainsFunc(runs, func(run []latency.Sample) bool { return len(run) > 0 }) {
			all = append(all, gallery{Heading: heading})
			all[len(all)-1].Figures, err = figures(p.distributions(predicted, runs), runs)
		}
	}
	if len(p.Topics) > maxGalleries {
		add(fmt.Sprintf("All %d topics together", len(p.Topics)), p.Predicted(), p.Runs)
	}
	runs := p.runsByTopic()
	for _, topic := range p.Topics {
		add("Topic "+topic.Topic, topic.Prediction, runs[topic.Topic])
	}
	return all, err
}

// Save writes the page to path, or to report.html there unless path ends in .html.
// It returns the name of the file.
func (p *Page) Save(path string) (string, error) {
	if !strings.EqualFold(filepath.Ext(path), ".html") {
		path = filepath.Join(path, "report.html")
	}
	var html bytes.Buffer
	if err := p.WriteHTML(&html); err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	return path, os.WriteFile(path, html.Bytes(), 0o644)
}

func figures(distributions []named, runs [][]latency.Sample) ([]figure, error) {
	const boxes = "Boxes span the quartiles, with the median marked. Whiskers reach the last sample within 1.5 box lengths. "
	var all []figure
	for _, f := range []struct {
		title, caption string
		draw           func(*chart)
	}{
		{"Distribution", "The share of deliveries that took no longer, up to the 99th percentile.",
			func(on *chart) { drawCumulative(on, distributions) }},
		{"Tail", "The share of deliveries that took longer, out to the slowest.",
			func(on *chart) { drawTail(on, distributions) }},
		{"Spread", boxes + "The tail shows the rest.",
			func(on *chart) { drawBoxes(on, distributions[:min(len(distributions), maxBoxes)]) }},
		{"By subscriber", fmt.Sprintf("In order of median. Of more than %d, an even pick from the fastest to the slowest.", maxBoxes),
			func(on *chart) { drawBoxes(on, bySubscriber(runs)) }},
		{"Over time", "By when the send was due, from the start of its run. A burst is due all at once, and goes by message number.",
			func(on *chart) { drawOverTime(on, runs) }},
		{"The first messages", "By place in each stream from one publisher to one subscriber.",
			func(on *chart) { drawFirstMessages(on, runs) }},
	} {
		picture := newChart()
		f.draw(picture)
		svg, err := inlineSVG(picture)
		if err != nil {
			return nil, err
		}
		all = append(all, figure{f.title, f.caption, svg})
	}
	return all, nil
}

func bySubscriber(runs [][]latency.Sample) []named {
	groups := map[string]latency.Distribution{}
	for _, run := range runs {
		for i := range run {
			groups[run[i].Subscriber] = append(groups[run[i].Subscriber], latency.Microseconds(run[i].Latency()))
		}
	}
	var all []named
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		slices.Sort(groups[name])
		all = append(all, named{name, groups[name]})
	}
	slices.SortStableFunc(all, func(a, b named) int { return cmp.Compare(a.Quantile(0.5), b.Quantile(0.5)) })
	return evenPick(all, maxBoxes)
}

// evenPick returns at most the given number of items, the first and last among them.
func evenPick[T any](items []T, most int) []T {
	if len(items) <= most {
		return items
	}
	picked := make([]T, most)
	for i := range picked {
		picked[i] = items[i*(len(items)-1)/(most-1)]
	}
	return picked
}
