// Package localfile reads the files that a user names, within a limit, and writes
// them without harming what is there.
package localfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a file's bytes. It stops one byte past limit, so that the caller
// can tell a file that is too large.
func Read(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit+1))
}

// TextDecoder removes the byte order mark that editors on Windows save, and
// converts the UTF-16 that PowerShell writes. Text with no mark passes unchanged.
func TextDecoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// ReadText returns a file's text, or an error if the file is larger than limit.
func ReadText(path string, limit int64) ([]byte, error) {
	data, err := Read(path, limit)
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d bytes", path, limit)
	}
	data, _, err = transform.Bytes(TextDecoder(), data)
	return data, err
}

// Same reports whether two paths lead to one existing file.
func Same(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// MakeDirectory makes a directory if need be, and checks that it takes new files.
func MakeDirectory(path string) error {
	if err := os.MkdirAll(path, 0o755); err != nil {
		return err
	}
	trial, err := os.CreateTemp(path, ".trial")
	if err != nil {
		return err
	}
	return errors.Join(trial.Close(), os.Remove(trial.Name()))
}

// Draft is a temporary file that replaces another only once it is whole and synced.
type Draft struct {
	*os.File
	target string
}

// NewDraft starts a replacement for the file at path.
func NewDraft(path string) (Draft, error) {
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".part-*")
	if err != nil {
		return Draft{}, fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	return Draft{file, path}, nil
}

// Finish puts the draft in place, or removes it if writing it ended in writeErr.
func (d Draft) Finish(writeErr error) error {
	err := cmp.Or(writeErr, d.Sync(), d.Close())
	if err == nil {
		err = os.Rename(d.Name(), d.target)
	}
	if err != nil {
		_ = os.Remove(d.Name()) // The first error is the one to report.
	}
	return err
}
