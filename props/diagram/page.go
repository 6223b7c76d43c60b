package diagram

import (
	_ "embed"
	"html/template"
	"io"
	"slices"
)

//go:embed page.html
var pageSource string

// pageRow is a row with its place: the lane where it starts, and how many
// lanes an arrow crosses.
type pageRow struct {
	Time, Text  string
	Kind        Kind
	Shape       string
	Lane, Cross int
}

// WritePage draws the diagram as one page that needs no other file and no script.
func (d *Diagram) WritePage(out io.Writer) error {
	page, err := template.New("page").Parse(pageSource)
	if err != nil {
		return err
	}
	lanes, rows := d.layout()
	content := struct {
		Title, Violation string
		Steps            bool
		Summary, Lanes   []string
		Rows             []pageRow
	}{Title: printable(d.Title), Steps: d.Steps, Lanes: lanes}
	for _, paragraph := range d.Summary {
		content.Summary = append(content.Summary, printable(paragraph))
	}
	for _, row := range rows {
		if row.Kind == Violation {
			content.Violation = row.Text
		}
		from, to := slices.Index(lanes, row.From), slices.Index(lanes, row.To)
		shown := pageRow{Time: d.stamp(row.At), Text: d.caption(row), Kind: row.Kind, Shape: "dot", Lane: from}
		switch {
		case from < 0:
			shown.Shape, shown.Lane, shown.Cross = "band", 0, max(0, len(lanes)-1)
		case to > from:
			shown.Shape, shown.Cross = "right", to-from
		case to >= 0 && to < from:
			shown.Shape, shown.Lane, shown.Cross = "left", to, from-to
		}
		content.Rows = append(content.Rows, shown)
	}
	return page.Execute(out, content)
}
