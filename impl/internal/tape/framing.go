package tape

import (
	"encoding/binary"

	"example.com/tandem/model/machine"
)

// Opening stands in for the start of a native connection, which a ring may have overwritten.
// It precedes bytes that the connection has received, and says where a message begins in them.
type Opening struct {
	Conn   machine.ConnID
	Remote string
	Offset int
}

// The flags of a ZMTP frame.
const (
	moreFlag = 1
	longFlag = 2
)

// framing follows the ZMTP frames that one connection receives.
type framing struct {
	remote string
	// stream is the last of the recording's gob streams to have had an Opening for the connection.
	stream uint64

	header   []byte
	bodyLeft uint64
	// continued says that the last frame was not the end of its message.
	continued bool
}

// advance takes received bytes, and returns the offset of the first message that begins in them, or -1.
func (f *framing) advance(data []byte) (first int) {
	first = -1
	for at := 0; at < len(data); {
		if f.bodyLeft > 0 {
			skipped := min(f.bodyLeft, uint64(len(data)-at))
			f.bodyLeft, at = f.bodyLeft-skipped, at+int(skipped)
			continue
		}
		if first < 0 && len(f.header) == 0 && !f.continued {
			first = at
		}
		f.header, at = append(f.header, data[at]), at+1
		switch isLong := f.header[0]&longFlag != 0; {
		case !isLong && len(f.header) == 2:
			f.bodyLeft = uint64(f.header[1])
		case isLong && len(f.header) == 9:
			f.bodyLeft = binary.BigEndian.Uint64(f.header[1:])
		default:
			continue
		}
		f.header, f.continued = f.header[:0], f.header[0]&moreFlag != 0
	}
	return first
}

// followFrames precedes the recording of each event, if the recording is a ring.
func (r *Recorder) followFrames(event *machine.Event) {
	f := r.framings[event.Conn]
	switch {
	case r.framings == nil:
	case (event.Kind == machine.Accepted || event.Kind == machine.Connected) && event.Port == machine.Native:
		r.framings[event.Conn] = &framing{remote: event.Remote}
	case event.Kind == machine.Closed:
		delete(r.framings, event.Conn)
	case event.Kind == machine.Received && f != nil:
		if first := f.advance(event.Data); first >= 0 && f.stream != r.stream {
			r.In("", Open, Opening{event.Conn, f.remote, first})
			f.stream = r.stream
		}
	}
}
