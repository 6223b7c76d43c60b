package main

import "example.com/tandem/ci/internal/overlay"

// builder gives each bug a program that has it.
type builder struct {
	root, scratch string
	// shared is the program for the bugs in merged.
	shared string
	merged map[*bug]bool
}

func newBuilder(root, scratch string, bugs []*bug) (_ *builder, err error) {
	b, m := &builder{root: root, scratch: scratch, merged: map[*bug]bool{}}, newMerger(root)
	for _, each := range bugs {
		b.merged[each], err = m.add(each)
		if err != nil {
			return nil, err
		}
	}
	if texts := m.texts(); len(texts) > 0 {
		b.shared, err = overlay.Build(scratch, texts)
	}
	return b, err
}

func (b *builder) programFor(wanted *bug) (string, error) {
	if b.merged[wanted] {
		return b.shared, nil
	}
	texts, err := wanted.apply(b.root)
	if err != nil {
		return "", err
	}
	return overlay.Build(b.scratch, texts)
}
