package host

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"example.com/tandem/model/machine"
)

const maxWarningsPerSecond = 10

func (h *Host) log(lines []machine.Effect) {
	for _, line := range lines {
		attrs := make([]slog.Attr, 0, len(line.Attrs)/2)
		for i := 0; i+1 < len(line.Attrs); i += 2 {
			attrs = append(attrs, slog.String(line.Attrs[i], line.Attrs[i+1]))
		}
		h.options.Logger.LogAttrs(context.Background(), slog.Level(line.Level), line.Text, attrs...)
	}
}

// warnings limits the rate of the warnings that an unauthenticated peer can cause.
type warnings struct {
	mutex      sync.Mutex
	since      time.Time
	logged     int
	suppressed int
}

func (h *Host) warnLimited(text string, attrs ...any) {
	if suppressed, ok := h.warnings.allow(time.Now()); ok && h.lifetime.Err() == nil {
		if suppressed > 0 {
			attrs = append(attrs, "suppressed", suppressed)
		}
		h.options.Logger.Warn(text, attrs...)
	}
}

// allow reports whether to log, and how many warnings were held back before.
func (c *warnings) allow(now time.Time) (suppressed int, ok bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if now.Sub(c.since) >= time.Second {
		c.since, c.logged = now, 0
	}
	if c.logged == maxWarningsPerSecond {
		c.suppressed++
		return 0, false
	}
	c.logged++
	suppressed, c.suppressed = c.suppressed, 0
	return suppressed, true
}
