package topic

import (
	"bytes"
	"slices"
	"strings"
)

// radix is a node of a compressed tree over bytes; the zero value is an empty
// tree. Every node but the root holds a value or has two or more children.
type radix[V any] struct {
	key      string // The whole path from the root, so a walk builds no strings.
	branches []byte // Sorted: the byte that follows key in each child.
	children []*radix[V]
	value    V
	present  bool
}

// branch returns the position of the one child that may lead to key, or -1.
func (r *radix[V]) branch(key string) int {
	if len(key) <= len(r.key) {
		return -1
	}
	return bytes.IndexByte(r.branches, key[len(r.key)])
}

// toward returns the child whose key is a prefix of key, or nil.
func (r *radix[V]) toward(key string) *radix[V] {
	at := r.branch(key)
	if at < 0 || !strings.HasPrefix(key[len(r.key):], r.children[at].key[len(r.key):]) {
		return nil
	}
	return r.children[at]
}

// deepest returns the node with the longest key that is a prefix of key.
func (r *radix[V]) deepest(key string) *radix[V] {
	for next := r.toward(key); next != nil; next = r.toward(key) {
		r = next
	}
	return r
}

// find returns the value under key, or nil.
func (r *radix[V]) find(key string) *V {
	if node := r.deepest(key); node.present && len(node.key) == len(key) {
		return &node.value
	}
	return nil
}

// ensure returns the value under key, and whether it had to add a zero one.
func (r *radix[V]) ensure(key string) (value *V, added bool) {
	node := r.deepest(key)
	if at := node.branch(key); at >= 0 {
		// The key ends or turns off midway to this child.
		child, shared := node.children[at], len(node.key)
		for shared < len(key) && key[shared] == child.key[shared] {
			shared++
		}
		fork := &radix[V]{key: strings.Clone(key[:shared])}
		fork.addChild(child)
		node.children[at], node = fork, fork
	}
	if len(node.key) < len(key) {
		leaf := &radix[V]{key: key}
		node.addChild(leaf)
		node = leaf
	}
	added, node.present = !node.present, true
	return &node.value, added
}

func (r *radix[V]) addChild(child *radix[V]) {
	branch := child.key[len(r.key)]
	at, _ := slices.BinarySearch(r.branches, branch)
	r.branches = slices.Insert(r.branches, at, branch)
	r.children = slices.Insert(r.children, at, child)
}

// remove reports whether key was there, and frees the nodes that it needed.
func (r *radix[V]) remove(key string) bool {
	if len(key) == len(r.key) {
		var zero V
		removed := r.present
		r.value, r.present = zero, false
		return removed
	}
	child := r.toward(key)
	if child == nil || !child.remove(key) {
		return false
	}
	switch at := r.branch(key); {
	case child.present || len(child.children) > 1:
	case len(child.children) == 1:
		r.children[at] = child.children[0]
	case len(r.children) == 1:
		r.branches, r.children = nil, nil
	default:
		r.branches = slices.Delete(r.branches, at, at+1)
		r.children = slices.Delete(r.children, at, at+1)
	}
	return true
}

// walk yields the keys that filter matches and that are not less than from, in byte order. It
// skips the subtrees that cannot hold one, and returns false if yield stopped it.
func (r *radix[V]) walk(filter Filter, from string, yield func(string, V) bool) bool {
	if r.key < from && !strings.HasPrefix(from, r.key) || !filter.mayMatchFrom(r.key) {
		return true
	}
	if r.present && r.key >= from && filter.Matches(r.key) && !yield(r.key, r.value) {
		return false
	}
	for at := 0; at < len(r.children); {
		branch := r.branches[at]
		if !r.children[at].walk(filter, from, yield) {
			return false
		}
		// Find the place again, because yield may have removed keys.
		var stillThere bool
		at, stillThere = slices.BinarySearch(r.branches, branch)
		if stillThere {
			at++
		}
	}
	return true
}
