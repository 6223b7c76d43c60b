package replay

import (
	"errors"
	"log/slog"
	"path/filepath"
	"testing"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
	"example.com/tandem/impl/fuzztest"
)

func FuzzRecording(f *testing.F) {
	path, quiet := filepath.Join(f.TempDir(), "recording"), slog.New(slog.DiscardHandler)
	b, err := broker.Start(f.Context(), broker.Config{Listen: "127.0.0.1:0", Grace: -1, Logger: quiet, Record: path})
	if err != nil {
		f.Fatal(err)
	}
	c, err := client.Connect(f.Context(), b.Address(), client.WithLogger(quiet), client.WithRecording(path+"-client", 0))
	if err != nil {
		f.Fatal(err)
	}
	if err := errors.Join(c.Publish(f.Context(), "news", nil), c.Close(f.Context()), b.Close(f.Context())); err != nil {
		f.Fatal(err)
	}
	fuzztest.Bytes(f, func(t *testing.T, input []byte) { _, _ = run(t, input) },
		fuzztest.Seed(f, path), fuzztest.Seed(f, path+"-client"), fuzztest.Seed(f, "../../cmd/tandem/testdata/client-v1.recording"))
}
