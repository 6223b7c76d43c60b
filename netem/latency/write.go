package latency

import (
	"encoding/csv"
	"errors"
	"io"
	"iter"
	"os"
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

// newWriter begins a file with its header. Nothing is sure to be written until Flush.
func newWriter(to io.Writer) *Writer {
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

// Save writes a whole file.
func Save(path string, samples iter.Seq[Sample]) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w := newWriter(file)
	for sample := range samples {
		_ = w.Write(&sample) // Flush returns any error.
	}
	return errors.Join(w.Flush(), file.Close())
}

// quoteText puts an apostrophe before text that a spreadsheet would run as a
// formula, and before an apostrophe, so that a reader can always remove one.
func quoteText(text string) string {
	if text != "" && (strings.ContainsRune(`=+-@'`, rune(text[0])) || unicode.IsSpace(rune(text[0]))) {
		return "'" + text
	}
	return text
}
