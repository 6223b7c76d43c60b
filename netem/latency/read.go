package latency

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

const (
	// MaxSamples is the most samples that one file or one report may hold.
	MaxSamples = 20_000_000
	// maxHeaderLine is how far down the header may be.
	maxHeaderLine = 20
	maxLineBytes  = 64 << 10
)

var requiredColumns = columns[:6]

// Read parses a file from a Writer, also after a spreadsheet has changed its
// separator, encoding or order of columns. The name is for errors.
func Read(name string, from io.Reader) ([]Sample, error) {
	text := decode(from)
	layout, err := readHeader(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	rows := csv.NewReader(text)
	rows.Comma, rows.FieldsPerRecord, rows.ReuseRecord = layout.separator, -1, true
	var samples []Sample
	for {
		row, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return samples, nil
		}
		if broken, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, fmt.Errorf("%s:%d: %w", name, layout.line+broken.StartLine, broken.Err)
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		// Files that were joined end to end repeat their header.
		if isBlank(row) || slices.Equal(row, layout.header) {
			continue
		}
		sample, err := layout.parse(row)
		if len(samples) == MaxSamples {
			err = fmt.Errorf("more than %d samples; split the file", MaxSamples)
		}
		if err != nil {
			line, _ := rows.FieldPos(0)
			return nil, fmt.Errorf("%s:%d: %w", name, layout.line+line, err)
		}
		samples = append(samples, sample)
	}
}

// decode yields UTF-8 with line feeds, from UTF-16 too, and from a spreadsheet
// that ends lines with a carriage return alone.
func decode(from io.Reader) *bufio.Reader {
	text := bufio.NewReaderSize(transform.NewReader(from, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxLineBytes)
	start, _ := text.Peek(maxLineBytes) // the transformer repeats an error at the next read
	if slices.Contains(start, '\n') || !slices.Contains(start, '\r') {
		return text
	}
	return bufio.NewReaderSize(transform.NewReader(text, runes.Map(func(r rune) rune {
		if r == '\r' {
			return '\n'
		}
		return r
	})), maxLineBytes)
}

func isBlank(row []string) bool {
	return !slices.ContainsFunc(row, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

// layout is what a header says.
type layout struct {
	line      int
	separator rune
	header    []string
	places    map[string]int
	width     int // up to the last column that is known
	texts     map[string]string
}

func readHeader(text *bufio.Reader) (*layout, error) {
	for number := 1; number <= maxHeaderLine; number++ {
		line, err := text.ReadSlice('\n')
		for _, separator := range ",;\t|" {
			if l := parseHeader(string(line), separator); l != nil {
				l.line = number
				return l, nil
			}
		}
		if errors.Is(err, io.EOF) || errors.Is(err, bufio.ErrBufferFull) {
			break
		} else if err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("no header with the columns %s; `tandem sub --latency-log` writes such files", strings.Join(requiredColumns, ", "))
}

func parseHeader(line string, separator rune) *layout {
	reader := csv.NewReader(strings.NewReader(line))
	reader.Comma = separator
	header, _ := reader.Read() // a line that does not parse is no header
	l := &layout{separator: separator, header: header, places: map[string]int{}, texts: map[string]string{}}
	for place, column := range header {
		column = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(column)), " ", "_")
		if slices.Contains(columns, column) {
			l.places[column], l.width = place, place+1
		}
	}
	for _, column := range requiredColumns {
		if _, found := l.places[column]; !found {
			return nil
		}
	}
	return l
}

func (l *layout) parse(row []string) (Sample, error) {
	if len(row) < l.width {
		return Sample{}, fmt.Errorf("%d fields where the header has %d; if the writer was killed, delete this line", len(row), l.width)
	}
	if place, found := l.places["version"]; found && strings.TrimSpace(row[place]) != formatVersion {
		return Sample{}, fmt.Errorf("version is %q, and this build reads version %s", row[place], formatVersion)
	}
	var failure error
	number := func(column string) int64 {
		cell := strings.TrimSpace(row[l.places[column]])
		value, err := strconv.ParseUint(cell, 10, 63)
		if err != nil && failure == nil {
			failure = fmt.Errorf("%s is %q, not a whole number; spreadsheets round long numbers, so use the original file", column, cell)
		}
		return int64(value)
	}
	sample := Sample{
		Publisher: l.text(row, "publisher"), Subscriber: l.text(row, "subscriber"), Topic: l.text(row, "topic"),
		Sequence: uint64(number("sequence")), Due: number("due_ns"), Sent: number("sent_ns"), Received: number("received_ns"),
	}
	return sample, failure
}

// text shares one copy of each name, so that samples do not pin whole rows.
func (l *layout) text(row []string, column string) string {
	place, found := l.places[column]
	if !found {
		return ""
	}
	cell := strings.TrimPrefix(strings.TrimLeft(row[place], " "), "'")
	shared, found := l.texts[cell]
	if !found {
		shared = strings.Clone(cell)
		l.texts[shared] = shared
	}
	return shared
}

// ReadLogs returns the samples of all the files together.
func ReadLogs(paths []string) ([]Sample, error) {
	var all []Sample
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		samples, err := Read(path, file)
		file.Close()
		if err != nil {
			return nil, err
		}
		all = append(all, samples...)
		if len(all) > MaxSamples {
			return nil, fmt.Errorf("the files hold more than %d samples; report on fewer at a time", MaxSamples)
		}
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("no samples in %s", strings.Join(paths, ", "))
	}
	return all, nil
}
