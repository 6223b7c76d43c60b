// Package overlay builds tandem with some of its files replaced. The checkout itself is never changed.
package overlay

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Build compiles the checkout in the working directory with these texts, by path, in a new folder
// under scratch. It returns the program's path.
func Build(scratch string, texts map[string]string) (string, error) {
	folder, err := os.MkdirTemp(scratch, "build")
	if err != nil {
		return "", err
	}
	replace := map[string]string{}
	for path, text := range texts {
		replace[path] = filepath.Join(folder, fmt.Sprintf("%d.go", len(replace)))
		if err := os.WriteFile(replace[path], []byte(text), 0o666); err != nil {
			return "", err
		}
	}
	data, _ := json.Marshal(map[string]any{"Replace": replace}) // Strings always encode.
	list, program := filepath.Join(folder, "overlay.json"), filepath.Join(folder, "tandem.exe")
	if err := os.WriteFile(list, data, 0o666); err != nil {
		return "", err
	}
	compile := exec.Command("go", "build", "-overlay", list, "-ldflags=-s", "-o", program, "./cmd/tandem")
	compile.Env = append(os.Environ(), "GOGC=400") // Memory for time.
	if output, err := compile.CombinedOutput(); err != nil {
		return "", fmt.Errorf("the changed code does not build: %w\n%s", err, output)
	}
	return program, nil
}
