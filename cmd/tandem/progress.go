package main

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
)

const (
	progressInterval = 100 * time.Millisecond
	// progressColumns keeps the line from wrapping, after which a carriage
	// return could not take it back.
	progressColumns = 78
)

// progress is one line that long work redraws on stderr if that is a terminal.
// It is safe from many goroutines.
type progress struct {
	out io.Writer // Nil unless stderr is a terminal.

	mutex   sync.Mutex
	drawn   time.Time
	columns int
}

func newProgress(command *cobra.Command) *progress {
	if !isTerminal(command.ErrOrStderr()) {
		return &progress{}
	}
	return &progress{out: command.ErrOrStderr()}
}

// showf replaces the line, unless it was drawn a moment ago.
func (p *progress) showf(format string, args ...any) {
	if p.out == nil {
		return
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if time.Since(p.drawn) < progressInterval {
		return
	}
	line := fmt.Sprintf("%.*s", progressColumns, escape(fmt.Sprintf(format, args...)))
	// With the cursor back at the start, a note that comes meanwhile overwrites it.
	fmt.Fprintf(p.out, "%-*s\r", p.columns, line)
	p.drawn, p.columns = time.Now(), utf8.RuneCountInString(line)
}

// show replaces the line at once.
func (p *progress) show(text string) {
	p.clear()
	p.showf("%s", text)
}

// clear takes the line away. Call it before printing anything else.
func (p *progress) clear() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.columns > 0 {
		fmt.Fprintf(p.out, "\r%s\r", strings.Repeat(" ", p.columns))
	}
	p.drawn, p.columns = time.Time{}, 0
}
