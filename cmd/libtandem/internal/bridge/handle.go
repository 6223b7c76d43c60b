// Package bridge offers impl/client in the terms that another language can use: numbered
// handles in place of pointers, named operations with JSON arguments, and timeouts in place
// of contexts. It never calls its caller back.
package bridge

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"example.com/tandem/impl/client"
)

// maxHandles bounds the handles that are open at once. At the limit, an operation that
// may make one fails with ErrLimit before it has had any effect.
const maxHandles = 1 << 20

// Handle names an object for the caller. Zero stands for the library itself.
type Handle uint64

// ErrBadHandle is a handle that is not open, or that is of the wrong kind.
var ErrBadHandle = errors.New("bad handle")

// object is what a handle stands for.
type object interface {
	// close ends the object. It may be called again, and from several goroutines.
	close(context.Context) error
}

type table struct {
	mutex   sync.RWMutex
	objects map[Handle]object
	last    Handle
}

// The numbers start high, so that a file descriptor or a count is never taken for a handle.
var handles = table{objects: map[Handle]object{}, last: 1 << 40}

func (t *table) checkRoom() error {
	t.mutex.RLock()
	defer t.mutex.RUnlock()
	if len(t.objects) >= maxHandles {
		return fmt.Errorf("%w: %d handles are open", client.ErrLimit, len(t.objects))
	}
	return nil
}

func (t *table) add(o object) Handle {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.last++
	t.objects[t.last] = o
	return t.last
}

// remove gives the object to just one of the goroutines that ask for it.
func (t *table) remove(h Handle) (object, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	o := t.objects[h]
	if o == nil {
		return nil, unusable(h, nil)
	}
	delete(t.objects, h)
	return o, nil
}

// get returns nil for a handle that is not open.
func (t *table) get(h Handle) object {
	t.mutex.RLock()
	defer t.mutex.RUnlock()
	return t.objects[h]
}

// unusable explains why a handle, whose object is o, will not do.
func unusable(h Handle, o object) error {
	if o == nil {
		return fmt.Errorf("%w: %d has been freed, or was never given out", ErrBadHandle, h)
	}
	return fmt.Errorf("%w: %d is of the wrong kind for this call", ErrBadHandle, h)
}

// find returns the object of a handle, which must be a T.
func find[T any](h Handle) (T, error) {
	o := handles.get(h)
	found, ok := o.(T)
	if !ok {
		return found, unusable(h, o)
	}
	return found, nil
}

// Close ends a handle's object, and frees the handle even if that fails.
func Close(h Handle, timeout Seconds) error {
	ctx, cancel, err := timeout.context()
	if err != nil {
		return err
	}
	defer cancel()
	o, err := handles.remove(h)
	if err != nil {
		return err
	}
	return o.close(ctx)
}
