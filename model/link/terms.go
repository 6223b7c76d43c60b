package link

import "example.com/tandem/model/wire"

// SetTerms changes the timings and limits, for a peer that is not a client.
func (l *Link) SetTerms(terms *wire.Terms) { l.terms = terms }
