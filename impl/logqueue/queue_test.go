package logqueue

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// gatedLog takes nothing until open is closed.
type gatedLog struct {
	open chan struct{}
	text strings.Builder
}

func (g *gatedLog) Write(data []byte) (int, error) {
	<-g.open
	return g.text.Write(data)
}

func newGatedQueue() (*gatedLog, *Queue) {
	log := &gatedLog{open: make(chan struct{})}
	return log, For(slog.New(slog.NewTextHandler(log, nil)))
}

func TestAFloodIsLimitedAndCountedAndHidesNoOtherLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, queue := newGatedQueue()
		close(log.open)
		logger := queue.Logger()
		for i := range 3000 {
			logger.Warn("bad peer", "number", i, "name", strings.Repeat("é", 1<<12))
		}
		logger.With("disk", "a").Warn("storage failed")
		time.Sleep(periodLength)
		synctest.Wait()
		logger.Warn("bad peer", "number", "later")
		queue.Flush()
		text := log.text.String()
		for _, want := range []string{`line="bad peer" suppressed=2990`, `msg="storage failed" disk=a`, "number=later"} {
			if !strings.Contains(text, want) {
				t.Errorf("the log lacks %s", want)
			}
		}
		if lines := strings.Count(text, "\n"); lines != linesPerPeriod+3 || len(text) > lines*maxValueBytes || queue.Counts() != (Counts{Suppressed: 2990}) {
			t.Errorf("the log has %d lines and %d bytes, and the counts are %+v", lines, len(text), queue.Counts())
		}
	})
}

func TestALogThatIsNotReadHoldsNobodyUpAndLearnsWhatItMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, queue := newGatedQueue()
		began := time.Now()
		fmt.Fprintln(queue.Writer(log), "first")
		for i := range maxWaiting + 7 {
			For(queue.Logger()).Logger().Info(fmt.Sprint("line ", i))
		}
		queue.Flush()
		if waited := time.Since(began); waited != flushTime || queue.Counts() != (Counts{Dropped: 7}) {
			t.Errorf("waited %v, and the counts are %+v", waited, queue.Counts())
		}
		close(log.open)
		synctest.Wait()
		if text := log.text.String(); !strings.HasPrefix(text, "first\n") || !strings.HasSuffix(text, "dropped=7\n") || strings.Count(text, "\n") != maxWaiting+2 {
			t.Errorf("the log is %.100q ... %q", text, text[len(text)-100:])
		}
	})
}
