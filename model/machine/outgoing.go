package machine

// Outgoing is one write's worth of bytes: small frames copied end to end, with references
// to large bodies in between, which are not copied. The driver reuses it. A shared body
// stays valid until the connection's next PollSend.
type Outgoing struct {
	// Buffer holds the copied bytes. The machine appends to it.
	Buffer []byte

	loans     []sharedBody
	lentBytes int
}

// sharedBody is a body that belongs before Buffer[at].
type sharedBody struct {
	at   int
	body []byte
}

// Reset empties o and keeps its memory.
func (o *Outgoing) Reset() {
	clear(o.loans)
	o.Buffer, o.loans, o.lentBytes = o.Buffer[:0], o.loans[:0], 0
}

// AppendShared adds body, without copying it, after everything added so far.
func (o *Outgoing) AppendShared(body []byte) {
	o.loans = append(o.loans, sharedBody{at: len(o.Buffer), body: body})
	o.lentBytes += len(body)
}

// Len returns the number of bytes to write.
func (o *Outgoing) Len() int { return len(o.Buffer) + o.lentBytes }

// AppendSegments appends the pieces to write, in order, to segments.
func (o *Outgoing) AppendSegments(segments [][]byte) [][]byte {
	from := 0
	for _, l := range o.loans {
		if l.at > from {
			segments = append(segments, o.Buffer[from:l.at])
		}
		segments = append(segments, l.body)
		from = l.at
	}
	if from < len(o.Buffer) {
		segments = append(segments, o.Buffer[from:])
	}
	return segments
}
