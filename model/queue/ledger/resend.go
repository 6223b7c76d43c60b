package ledger

// LastSequence returns the highest sequence number that a publisher is remembered to have
// sent, or zero. No message with that number or a lower one will be stored.
func (l *Ledger) LastSequence(publisher string) uint64 {
	if known := l.publishers.Get(publisher); known != nil {
		return known.last
	}
	return 0
}
