package machine

// Outgoing is one write's worth of bytes: small frames copied end to end, with references
// to large bodies in between, which are not copied. The driver reuses it. A shared body
// stays valid until the connection's next PollSend.
type Outgoing struct {
	// Buffer holds the copied bytes. The machine appends to it.
	Buffer []byte

	shared      []sharedBody
	sharedBytes int
}

// sharedBody is a body that belongs before Buffer[at].
type sharedBody struct {
	at   int
	body []byte
}

// Reset empties o and keeps its memory.
func (o *Outgoing) Reset() {
	clear(o.shared)
	o.Buffer, o.shared, o.sharedBytes = o.Buffer[:0], o.shared[:0], 0
}

// AppendShared adds body, without copying it, after everything added so far.
func (o *Outgoing) AppendShared(body []byte) {
	if len(body) == 0 {
		return
	}
	o.shared = append(o.shared, sharedBody{at: len(o.Buffer), body: body})
	o.sharedBytes += len(body)
}

// Len returns the number of bytes to write.
func (o *Outgoing) Len() int { return len(o.Buffer) + o.sharedBytes }

// AppendSegments appends the pieces to write, in order, to segments.
func (o *Outgoing) AppendSegments(segments [][]byte) [][]byte {
	from := 0
	for _, ref := range o.shared {
		if ref.at > from {
			segments = append(segments, o.Buffer[from:ref.at])
		}
		segments = append(segments, ref.body)
		from = ref.at
	}
	if from < len(o.Buffer) {
		segments = append(segments, o.Buffer[from:])
	}
	return segments
}
