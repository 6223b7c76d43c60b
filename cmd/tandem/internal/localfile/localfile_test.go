package localfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestADraftReplacesItsTargetOnlyIfItWasWritten(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	for _, step := range []struct {
		text     string
		writeErr error
	}{{"whole", nil}, {"half", io.ErrUnexpectedEOF}} {
		draft, err := NewDraft(path)
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(draft, step.text)
		if err := draft.Finish(step.writeErr); !errors.Is(err, step.writeErr) {
			t.Errorf("%s: got %v", step.text, err)
		}
		text, _ := ReadText(path, 5)
		if entries, _ := os.ReadDir(dir); string(text) != "whole" || len(entries) != 1 {
			t.Errorf("after %q the file holds %q, among %d files", step.text, text, len(entries))
		}
	}
	if _, err := ReadText(path, 4); err == nil {
		t.Error("a file over the limit was read")
	}
}
