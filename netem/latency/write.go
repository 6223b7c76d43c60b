package latency

import (
	"encoding/csv"
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
)

// formatVersion stands in each row, since a line above the header would trip up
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
	_ = w.rows.Write(columns) // a failure sticks, and Flush returns it
	return w
}

// Append returns a writer that adds to a file, which must be empty or have been
// begun by a Writer. The file must be open for reading and appending.
func Append(file *os.File) (*Writer, error) {
	status, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !status.Mode().IsRegular() || status.Size() == 0 {
		w := NewWriter(file)
		return w, w.Flush()
	}
	header := strings.Join(columns, ",") + "\n"
	first, last := make([]byte, len(header)), make([]byte, 1)
	if _, err := file.ReadAt(first, 0); err != nil || string(first) != header {
		return nil, errors.New("it holds something other than a latency log; name another file")
	}
	if _, err := file.ReadAt(last, status.Size()-1); err != nil || last[0] != '\n' {
		return nil, errors.New("its last line is cut short; delete that line, or name another file")
	}
	return &Writer{csv.NewWriter(file)}, nil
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
