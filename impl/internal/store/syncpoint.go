package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// syncPoint says how far the database is known to reach. Pebble treats a log or a
// manifest with a damaged tail as cut by a crash, and silently drops the commits in it.
// A sync point beyond what Pebble finds reveals that loss. The sync point is written
// after a sync and is not synced itself, so it can lag the database but never lead it.
//
// It is stored as its fields, big-endian, and then their CRC-32.
type syncPoint struct {
	Commit   uint64
	Manifest manifestSum
}

// manifestSum is the checksum of the first Length bytes of a manifest.
type manifestSum struct {
	Number, Length uint64
	Checksum       uint32
}

const manifestName = "MANIFEST-%06d"

func (m syncPoint) encode() []byte {
	data := binary.BigEndian.AppendUint64(make([]byte, 0, binary.Size(m)+crc32.Size), m.Commit)
	data = binary.BigEndian.AppendUint64(data, m.Manifest.Number)
	data = binary.BigEndian.AppendUint64(data, m.Manifest.Length)
	data = binary.BigEndian.AppendUint32(data, m.Manifest.Checksum)
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

// readSyncPoint returns zero if a power loss has left the file unreadable.
func readSyncPoint(files *failStop, dir string) (m syncPoint) {
	data, err := os.ReadFile(filepath.Join(dir, syncPointFile))
	_ = files.noteRead(err) // The caller asks files for its failure.
	if _, err := binary.Decode(data, binary.BigEndian, &m); err != nil || string(m.encode()) != string(data) {
		return syncPoint{}
	}
	return m
}

func (s manifestSum) verify(files *failStop, dir string) error {
	name := fmt.Sprintf(manifestName, s.Number)
	data, err := os.ReadFile(filepath.Join(dir, pebbleDir, name))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil // Either a newer manifest replaced it, or Pebble will report it missing.
	case err != nil:
		return files.noteRead(err)
	case uint64(len(data)) < s.Length || crc32.ChecksumIEEE(data[:s.Length]) != s.Checksum:
		return fmt.Errorf("%s is not what was synced", name)
	}
	return nil
}

// manifestFile keeps the file system's manifest checksum up to date.
type manifestFile struct {
	*failStopFile
	written manifestSum
}

func manifestNumber(path string) (number uint64, isManifest bool) {
	_, err := fmt.Sscanf(filepath.Base(path), "MANIFEST-%d", &number)
	return number, err == nil
}

func watchManifest(file *failStopFile, path string) vfs.File {
	number, isManifest := manifestNumber(path)
	if !isManifest {
		return file
	}
	return &manifestFile{failStopFile: file, written: manifestSum{Number: number}}
}

func (f *manifestFile) Write(data []byte) (int, error) {
	f.written.Length += uint64(len(data))
	f.written.Checksum = crc32.Update(f.written.Checksum, crc32.IEEETable, data)
	return f.failStopFile.Write(data)
}

func (f *manifestFile) Sync() error {
	err := f.failStopFile.Sync()
	if synced := f.written; f.failStop.failure() == nil {
		f.failStop.manifest.Store(&synced)
	}
	return err
}
