package host

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"

	"example.com/tandem/model/machine"
)

func (h *Host) log(lines []machine.Effect) {
	for _, line := range lines {
		attrs := make([]slog.Attr, 0, len(line.Attrs)/2)
		for i := 0; i+1 < len(line.Attrs); i += 2 {
			attrs = append(attrs, slog.String(line.Attrs[i], line.Attrs[i+1]))
		}
		h.options.Logger.LogAttrs(context.Background(), slog.Level(line.Level), line.Text, attrs...)
	}
}

// logFailedHandshake does not warn of a peer that merely hung up, as a probe of the port does.
func (h *Host) logFailedHandshake(event machine.Event, err error) {
	_, reset := errors.AsType[*os.SyscallError](err)
	switch {
	case h.lifetime.Err() != nil:
	case reset || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		h.options.Logger.Debug("a peer left before the end of its handshake", "peer", event.Remote, "address", event.Local)
	default:
		h.options.Logger.Warn("turned a peer away", "peer", event.Remote, "address", event.Local, "cause", describe(err))
	}
}
