// Package diagram draws a run as a sequence diagram, for a terminal or as one
// self-contained page.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package diagram

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Kind is a kind of row.
type Kind string

// The kinds of row.
const (
	Message   Kind = "message"   // a frame, from one lane to another
	Lost      Kind = "lost"      // a frame that never arrived
	Note      Kind = "note"      // what a process did or saw
	Fault     Kind = "fault"     // what was done to a process or the network
	Violation Kind = "violation" // the broken promise
)

// Row is one line of a diagram. One with no From spans all lanes.
type Row struct {
	At       time.Duration
	Kind     Kind
	From, To string
	Text     string
	// Arrived is when a Message arrived.
	Arrived time.Duration
}

// maxRows bounds a diagram. Beyond it the oldest half goes.
const maxRows = 50_000

// Diagram is a run's rows, in order of time. The zero value is empty.
type Diagram struct {
	Title string
	// Summary, if set, is the paragraphs that open the page of a run which was not
	// held to the guarantees. They say what was checked.
	Summary []string
	// Steps says that times count steps, and are not on any clock.
	Steps bool

	lanes   []string // these come first, even if no row uses them
	rows    []*Row
	omitted int
	aliases []string
}

// Add adds a row, which the caller may still change.
func (d *Diagram) Add(row Row) *Row {
	if len(d.rows) == maxRows {
		d.rows, d.omitted = slices.Delete(d.rows, 0, maxRows/2), d.omitted+maxRows/2
	}
	d.rows = append(d.rows, &row)
	return &row
}

// Note adds what a process did or saw.
func (d *Diagram) Note(at time.Duration, lane, text string) {
	d.Add(Row{At: at, Kind: Note, From: lane, Text: text})
}

// Mark adds the violation, after all else that happened by then.
func (d *Diagram) Mark(at time.Duration, lane, text string) {
	d.Add(Row{At: at, Kind: Violation, From: lane, Text: text})
}

// Alias has name shown wherever id occurs in a text.
func (d *Diagram) Alias(id, name string) { d.aliases = append(d.aliases, id, name) }

// Hash sums up the rows.
func (d *Diagram) Hash() string {
	hash := fnv.New64a()
	for _, row := range d.rows {
		fmt.Fprintln(hash, *row)
	}
	return fmt.Sprintf("%016x", hash.Sum64())
}

// layout returns the lanes, and the rows in order with their texts made safe.
func (d *Diagram) layout() (lanes []string, rows []Row) {
	names := strings.NewReplacer(d.aliases...)
	lanes = slices.Clone(d.lanes)
	if d.omitted > 0 {
		rows = append(rows, Row{Kind: Note, Text: strconv.Itoa(d.omitted) + " earlier rows are left out"})
	}
	for _, row := range d.rows {
		shown := *row
		shown.From, shown.To, shown.Text = printable(row.From), printable(row.To), printable(names.Replace(row.Text))
		rows = append(rows, shown)
		for _, lane := range []string{shown.From, shown.To} {
			if lane != "" && !slices.Contains(lanes, lane) {
				lanes = append(lanes, lane)
			}
		}
	}
	slices.SortStableFunc(rows, func(x, y Row) int { return cmp.Compare(x.At, y.At) })
	return lanes, rows
}

// printable spells out whatever could move a terminal's cursor or reorder text.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if quoted := strconv.QuoteRuneToASCII(r); unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(quoted[1 : len(quoted)-1])
		}
	}
	return out.String()
}

func (d *Diagram) stamp(at time.Duration) string {
	if d.Steps {
		return strconv.FormatInt(int64(at), 10)
	}
	return strconv.FormatFloat(at.Seconds(), 'f', 6, 64)
}
