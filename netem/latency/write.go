package latency

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"unicode"
)

// formatVersion is in each row, since a line above the header would confuse
// the tools that people read CSV with.
const formatVersion = "1"

var columns = []string{
	"publisher", "subscriber", "sequence", "due_ns", "sent_ns", "received_ns", "latency_us", "topic", "version",
}

// Writer writes samples as CSV.
type Writer struct{ rows *csv.Writer }

// NewWriter begins a file with its header. Nothing is sure to be written until Flush.
func NewWriter(to io.Writer) *Writer {
	w := &Writer{csv.NewWriter(to)}
	_ = w.rows.Write(columns) // Flush returns any error.
	return w
}

// Write adds a row.
func (w *Writer) Write(s *Sample) error {
	return w.rows.Write([]string{
		quoteText(s.Publisher), quoteText(s.Subscriber), strconv.FormatUint(s.Sequence, 10),
		strconv.FormatInt(s.Due, 10), strconv.FormatInt(s.Sent, 10), strconv.FormatInt(s.Received, 10),
		strconv.FormatFloat(Microseconds(s.Latency()), 'f', 3, 64), quoteText(s.Topic), formatVersion,
	})
}

// Flush writes out the rows so far.
func (w *Writer) Flush() error {
	w.rows.Flush()
	return w.rows.Error()
}

// WriteAll writes a whole file.
func WriteAll(to io.Writer, samples []Sample) error {
	w := NewWriter(to)
	for i := range samples {
		if err := w.Write(&samples[i]); err != nil {
			return err
		}
	}
	return w.Flush()
}

// quoteText puts an apostrophe before text that a spreadsheet would run as a
// formula, and before an apostrophe, so that a reader can always remove one.
func quoteText(text string) string {
	if text != "" && (strings.ContainsRune(`=+-@'`, rune(text[0])) || unicode.IsSpace(rune(text[0]))) {
		return "'" + text
	}
	return text
}
