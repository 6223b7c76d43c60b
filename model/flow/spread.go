package flow

import (
	"slices"

	"example.com/tandem/model/message"
)

// A hub gives each feed just those batches of a bundle that the feed matches. A feed that wants
// them all shares the bundle. Any other gets a copy, so that a few messages which wait for a
// slow subscriber do not keep a large buffer alive.

// spreader is a hub's scratch space for that.
type spreader struct {
	bundler Bundler
	// wanting is the feeds that have picked some batch, and copies is what the last of them was given.
	wanting []*Feed
	copies  []Batch
}

// takesBundles is false for a member of a group, whose batches are chosen one by one, and
// under conflation, which discards them one by one.
func (f *Feed) takesBundles() bool {
	return f.Spec.Features.ManyTopics() && f.group == nil && f.Spec.Overflow != message.Latest
}

// SendBundle is Send for each of a bundle's batches, given their routes.
func (h *Hub) SendBundle(routes []*Route, bundle Batch) {
	for i, route := range routes {
		entry := &bundle.Buffer.bundled[i]
		route.Next = max(route.Next, entry.sequence+uint64(entry.count))
		for _, feed := range h.Targets(route) {
			if feed.group != nil {
				continue
			}
			if len(feed.picked) == 0 {
				h.wanting = append(h.wanting, feed)
			}
			feed.picked = append(feed.picked, i)
		}
		if len(route.groups) > 0 {
			batch := h.copyOf(bundle, i)
			shareAmongGroups(route, batch)
			batch.Buffer.Release()
		}
	}
	for i, feed := range h.wanting {
		if i == 0 || !feed.picksLike(h.wanting[i-1]) {
			h.copyFor(feed, bundle, feed.picked)
		}
		h.pushCopies(feed)
	}
	for _, feed := range h.wanting {
		feed.picked = feed.picked[:0]
	}
	clear(h.wanting)
	h.wanting = h.wanting[:0]
	h.releaseCopies()
}

func (f *Feed) picksLike(other *Feed) bool {
	return f.takesBundles() == other.takesBundles() && slices.Equal(f.picked, other.picked)
}

// PushPicked is Push for the batches of a bundle that are at the given positions.
func (f *Feed) PushPicked(bundle Batch, picked []int) {
	if len(picked) > 0 {
		f.hub.copyFor(f, bundle, picked)
		f.hub.pushCopies(f)
		f.hub.releaseCopies()
	}
}

// copyFor sets copies to the picked batches, in the form that the feed takes.
func (h *Hub) copyFor(feed *Feed, bundle Batch, picked []int) {
	h.releaseCopies()
	switch {
	case !feed.takesBundles() || len(picked) == 1:
		for _, i := range picked {
			h.copies = append(h.copies, h.copyOf(bundle, i))
		}
	case len(picked) == len(bundle.Buffer.bundled):
		bundle.Buffer.Retain()
		h.copies = append(h.copies, bundle)
	default:
		for _, i := range picked {
			bundle.moveTo(i)
			h.bundler.Add(&bundle)
		}
		h.copies = append(h.copies, h.bundler.Take(h.Pool.Copy(h.bundler.Records), bundle.Lifetime))
	}
}

// copyOf returns a bundle's i'th batch, in a buffer of its own.
func (h *Hub) copyOf(bundle Batch, i int) Batch {
	bundle.moveTo(i)
	batch := bundle.first()
	batch.Buffer = h.Pool.Copy(batch.Body)
	batch.Body = batch.Buffer.Bytes
	return batch
}

func (s *spreader) pushCopies(feed *Feed) {
	for i := range s.copies {
		feed.Push(s.copies[i])
	}
}

func (s *spreader) releaseCopies() {
	for i := range s.copies {
		s.copies[i].Buffer.Release()
	}
	clear(s.copies)
	s.copies = s.copies[:0]
}
