package calibration

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"time"

	"example.com/tandem/model/units"
	"example.com/tandem/model/yamlfile"
)

// Version is the version of the file's format.
const Version = 1

// Limits on a file. One that passes them is refused.
const (
	MaxFileBytes        = 64 << 10
	MaxCores            = 1 << 16
	MaxVariationPercent = 100
	MaxConstant         = time.Minute
)

// None is the name that asks Find for the defaults.
const None = "none"

var format = yamlfile.Format{
	MaxBytes: MaxFileBytes,
	TooLarge: "is this a calibration?",
	Empty:    "run `tandem lab calibrate` again, or delete it",
}

// Path returns where this user's calibration is kept: $TANDEM_CALIBRATION, or
// else tandem/calibration.yaml in the user's configuration directory.
func Path() (string, error) {
	if path := os.Getenv("TANDEM_CALIBRATION"); path != "" {
		return path, nil
	}
	directory, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("no place for the calibration (%w); set TANDEM_CALIBRATION", err)
	}
	return filepath.Join(directory, "tandem", "calibration.yaml"), nil
}

// Find loads the named file. With no name it loads the one at Path, and gives
// the defaults if there is none.
func Find(name string) (Calibration, error) {
	optional := name == ""
	if optional {
		name, _ = Path() // With no home directory, nothing is stored.
	}
	if name == "" || name == None {
		return Default(), nil
	}
	c, err := load(name)
	if optional && errors.Is(err, fs.ErrNotExist) {
		return Default(), nil
	}
	return c, err
}

func load(path string) (Calibration, error) {
	file, err := os.Open(path)
	if err != nil {
		return Calibration{}, fmt.Errorf("reading the calibration: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxFileBytes+1))
	if err != nil {
		return Calibration{}, fmt.Errorf("reading the calibration: %w", err)
	}
	return Parse(path, data)
}

// Parse reads a calibration. A key that it leaves out keeps its default.
func Parse(file string, data []byte) (Calibration, error) {
	root, err := format.Read(file, data)
	if err != nil {
		return Calibration{}, err
	}
	root.CheckVersion(Version)
	c := Default()
	c.Source = file
	keys := []string{"cores", "variation", "version"}
	for _, constant := range c.Constants() {
		keys = append(keys, constant.Key)
	}
	fields := root.Fields(keys...)
	if v := fields["cores"]; v.Present() {
		c.Cores = int(read(v, units.ParseCount, 1, MaxCores))
	}
	if v := fields["variation"]; v.Present() {
		c.VariationPercent = int(read(v, parsePercent, 0, MaxVariationPercent))
	}
	for _, constant := range c.Constants() {
		if v := fields[constant.Key]; v.Present() {
			*constant.Value = read(v, units.ParseDuration, 0, MaxConstant)
		}
	}
	return c, root.Err()
}

func parsePercent(text string) (int64, error) {
	share, err := units.ParsePercent(text)
	return int64(math.Round(min(max(share, -1e6), 1e6) * 100)), err
}

func read[T ~int64](v yamlfile.Value, parse func(string) (T, error), low, high T) T {
	number, err := parse(v.Text("0"))
	if err != nil {
		v.Fail("%v", err)
	} else if number < low || number > high {
		v.Fail("%v is out of range; it must be from %v to %v", number, low, high)
	}
	return number
}

// Encode returns the calibration as a file.
func (c *Calibration) Encode() []byte {
	text := fmt.Appendf(nil, "version: %d\ncores: %d\nvariation: %d%%\n", Version, c.Cores, c.VariationPercent)
	for _, constant := range c.Constants() {
		text = fmt.Appendf(text, "%-22s # %s\n", constant.Key+": "+constant.Value.String(), constant.Meaning)
	}
	return text
}

// Save replaces the file at path, whole or not at all.
func (c *Calibration) Save(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return fmt.Errorf("saving the calibration: %w", err)
	}
	draft := fmt.Sprintf("%s.%d", path, os.Getpid())
	err := os.WriteFile(draft, c.Encode(), 0o644)
	if err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft) // It may never have been made.
		return fmt.Errorf("saving the calibration: %w", err)
	}
	return nil
}
