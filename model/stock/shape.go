package stock

import (
	"bytes"
	"math"
	"unsafe"

	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// singleTopicBytes is the most of a message's only frame that is its topic.
const singleTopicBytes = 255

// parts is a message as a native client sees it. The slices point into its frames.
type parts struct {
	first, topic, payload []byte
	framing               message.Framing
	// rest is the frames after the payload, still encoded.
	rest []byte
}

// read takes apart a whole message.
func (m *parts) read(frames []byte) {
	m.first = nextFrame(&frames)
	if len(frames) > 0 {
		m.topic, m.payload, m.framing = m.first, nextFrame(&frames), message.Multipart
		m.rest = frames
		return
	}
	m.rest = nil
	if space := bytes.IndexByte(m.first[:min(len(m.first), singleTopicBytes+1)], ' '); space >= 0 {
		m.topic, m.payload, m.framing = m.first[:space], m.first[space+1:], message.Spaced
		return
	}
	end := min(len(m.first), singleTopicBytes)
	m.topic, m.payload, m.framing = m.first[:end], m.first[end:], message.Joined
}

// nextFrame takes a frame's body from bytes that this package encoded.
func nextFrame(frames *[]byte) []byte {
	const shortHeaderBytes = 2
	if b := *frames; b[0]&wire.FlagLong == 0 {
		end := shortHeaderBytes + int(b[1])
		*frames = b[end:]
		return b[shortHeaderBytes:end]
	}
	var splitter wire.Splitter
	frame, _, _ := splitter.Next(frames, math.MaxInt)
	return frame.Body
}

// appendFrames reverses read, for a record that may come from anybody.
func appendFrames(dst []byte, name string, payload []byte, framing message.Framing, extra [][]byte) []byte {
	if separator, shared := framing.Separator(); shared {
		dst = wire.AppendHeader(dst, moreIf(len(extra) > 0), len(name)+len(separator)+len(payload))
		dst = append(append(dst, name...), separator...)
	} else {
		dst = append(wire.AppendHeader(dst, wire.FlagMore, len(name)), name...)
		dst = wire.AppendHeader(dst, moreIf(len(extra) > 0), len(payload))
	}
	dst = append(dst, payload...)
	for i, frame := range extra {
		dst = append(wire.AppendHeader(dst, moreIf(i < len(extra)-1), len(frame)), frame...)
	}
	return dst
}

func moreIf(more bool) byte {
	if more {
		return wire.FlagMore
	}
	return 0
}

// view lends bytes as a string to a look-up, which keeps no reference to it. A
// copy would be the only allocation on a message's way.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
