package diagram

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// lateBy is the delay from which a frame's arrival is worth a mention.
const lateBy = 50 * time.Millisecond

// WriteText draws the diagram for a terminal: the lanes on the left, and each
// row's text on the right, where its length does no harm.
func (d *Diagram) WriteText(out io.Writer, colour bool) error {
	lanes, rows := d.layout()
	width := 6
	for _, lane := range lanes {
		width = max(width, len([]rune(lane))+2)
	}
	w := bufio.NewWriter(out)
	heading := fmt.Sprintf("%10s  ", map[bool]string{false: "seconds", true: "step"}[d.Steps])
	for _, lane := range lanes {
		heading += fmt.Sprintf("%-*s", width, lane)
	}
	fmt.Fprintln(w, strings.TrimRight(heading, " "))
	for _, row := range rows {
		line := fmt.Sprintf("%10s  %s%s", d.stamp(row.At), drawLanes(lanes, width, row), d.caption(row))
		if code := colours[row.Kind]; colour && code != "" {
			line = "\x1b[" + code + "m" + line + "\x1b[0m"
		}
		fmt.Fprintln(w, line)
	}
	return w.Flush()
}

var (
	colours = map[Kind]string{Violation: "1;31", Fault: "33", Lost: "2", Note: "36"}
	symbols = map[Kind]rune{Violation: '█', Fault: '!', Note: '●', Message: '↺', Lost: '✕'}
)

func (d *Diagram) caption(row Row) string {
	switch {
	case row.Kind == Violation:
		return "VIOLATION of " + row.Text
	case row.Kind == Lost:
		return row.Text + " (never arrives)"
	case row.Kind == Message && !d.Steps && row.Arrived-row.At >= lateBy:
		return row.Text + " (arrives at " + d.stamp(row.Arrived) + ")"
	default:
		return row.Text
	}
}

func drawLanes(lanes []string, width int, row Row) string {
	cells := []rune(strings.Repeat("│"+strings.Repeat(" ", width-1), len(lanes)))
	from, to := slices.Index(lanes, row.From)*width, slices.Index(lanes, row.To)*width
	switch {
	case from < 0:
		for i := range max(0, len(cells)-width+1) {
			cells[i] = '═'
		}
	case to < 0 || to == from:
		cells[from] = symbols[row.Kind]
	default:
		for i := min(from, to) + 1; i < max(from, to); i++ {
			cells[i] = '─'
		}
		tail, head, tip := '├', '▶', to-1
		if to < from {
			tail, head, tip = '┤', '◀', to+1
		}
		if row.Kind == Lost {
			head = symbols[Lost]
		}
		cells[from], cells[tip] = tail, head
	}
	return string(cells)
}
