package wire

import "encoding/binary"

// Rechannel appends frame to dst with its channel changed. The frame is a Run on
// channel 0, or the start of one. Anything else is appended as it is.
func Rechannel(dst, frame []byte, channel uint64) []byte {
	header, total, err := measure(frame, maxSize+controlFrameBytes)
	if err != nil || min(total, len(frame)) < header+2 || Kind(frame[header]) != KindBatch || frame[header+1] != 0 {
		return append(dst, frame...)
	}
	var scratch [binary.MaxVarintLen64]byte
	number := binary.AppendUvarint(scratch[:0], channel)
	dst = append(AppendHeader(dst, 0, total-header-1+len(number)), byte(KindBatch))
	return append(append(dst, number...), frame[header+2:]...)
}
