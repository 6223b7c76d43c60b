// Package settings completes a command's flags from the environment and the
// settings file, and turns them into access rules and credentials.
//
// Every flag of the broker is also a variable and a key of its settings file:
// --max-connections is TANDEM_MAX_CONNECTIONS and max-connections. A flag overrides
// a variable, which overrides the file.
package settings

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"example.com/tandem/cmd/tandem/internal/localfile"
	"example.com/tandem/model/yamlfile"
)

// FileFlag is the name of the flag that names the settings file.
const FileFlag = "config"

const (
	fileVersion  = 1
	maxFileBytes = 16 << 20
	maxItems     = 1 << 16
)

// Warn shows the user a line about a setting that is not an error.
type Warn func(format string, args ...any)

var fileFormat = yamlfile.Format{
	MaxBytes: maxFileBytes,
	TooLarge: "use wildcards in place of long lists of topics",
	Empty:    "begin it with version: 1",
	Hints:    map[string]yamlfile.Hint{"token": yamlfile.SecretHint, "tokens": yamlfile.SecretHint, "password": yamlfile.SecretHint, "secret": yamlfile.SecretHint},
}

// settingsFile is a settings file whose flags have been applied.
type settingsFile struct {
	yamlfile.Value
	folder   string
	sections map[string]yamlfile.Value
	applied  []appliedSetting
}

type appliedSetting struct {
	yamlfile.Value
	name, text string
}

// Locate adds the file, line and key to an error that appeared only when the
// settings were used, if the error names a setting or its value.
func (b *Broker) Locate(err error) error {
	f := b.file
	if f == nil || f.Err() != nil {
		return err
	}
	for _, s := range f.applied {
		mentions := []string{strconv.Quote(s.text), " " + s.text + ":", s.text + " holds", s.text + " must", "the " + s.name + " "}
		if slices.ContainsFunc(mentions, func(m string) bool { return strings.Contains(err.Error(), m) }) {
			s.Fail("%v", err)
			return f.Err()
		}
	}
	return err
}

// path reads the name of a file, which is relative to the settings file.
func (f *settingsFile) path(v yamlfile.Value) string { return f.resolve(v.Text("")) }

func (f *settingsFile) resolve(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(f.folder, path)
}

// applySettings fills in the flags that the command line left out. It returns the
// file, if there is one, for the sections that are not flags.
func applySettings(flags *pflag.FlagSet, warn Warn) (*settingsFile, error) {
	var names []string
	flags.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	names = slices.DeleteFunc(names, func(name string) bool { return name == "help" })
	warnOfMisspelledVariables(names, warn)
	if err := applyVariables(flags, names); err != nil {
		return nil, err
	}
	path := flags.Lookup(FileFlag).Value.String()
	if path == "" {
		return nil, nil
	}
	data, err := localfile.Read(path, maxFileBytes)
	if err != nil {
		return nil, fmt.Errorf("reading the settings: %w", err)
	}
	root, err := fileFormat.Read(path, data)
	if err != nil {
		return nil, err
	}
	root.CheckVersion(fileVersion)
	file := &settingsFile{Value: root, folder: filepath.Dir(path)}
	names = slices.DeleteFunc(names, func(name string) bool { return name == FileFlag })
	file.sections = file.Fields(slices.Concat([]string{"version"}, accessSections, names)...)
	for _, name := range names {
		if v := file.sections[name]; v.Present() && !flags.Changed(name) {
			file.apply(flags, flags.Lookup(name), v)
		}
	}
	return file, file.Err()
}

func (f *settingsFile) apply(flags *pflag.FlagSet, flag *pflag.Flag, v yamlfile.Value) {
	items := []yamlfile.Value{v}
	if isRepeatable(flag) {
		items = v.List(maxItems)
	}
	placeholder, _ := pflag.UnquoteUsage(flag)
	for _, item := range items {
		text := item.Text("")
		if slices.Contains([]string{"file", "directory", "dir", "folder", "path"}, strings.ToLower(placeholder)) {
			text = f.path(item)
		} else if placeholder == TapPlaceholder {
			tap, path := splitTapFile(text)
			text = strings.TrimPrefix(tap+"="+f.resolve(path), "=")
		}
		if err := setFlag(flags, flag.Name, text); err != nil {
			item.Fail("%v", err)
		}
		f.applied = append(f.applied, appliedSetting{item, flag.Name, text})
	}
}

func isRepeatable(flag *pflag.Flag) bool {
	_, repeatable := flag.Value.(pflag.SliceValue)
	return repeatable
}

// setFlag sets a flag from text that did not come from the command line.
func setFlag(flags *pflag.FlagSet, name, text string) error {
	flag := flags.Lookup(name)
	text = strings.TrimSpace(text)
	if truth, ok := parseTruth(text); ok && flag.Value.Type() == "bool" {
		text = fmt.Sprint(truth)
	}
	err := flags.Set(name, text)
	if err == nil {
		return nil
	}
	switch flag.Value.Type() {
	case "bool":
		return fmt.Errorf("%q is neither true nor false", text)
	case "int", "int64", "uint", "uint64":
		return fmt.Errorf("%q is not a whole number such as 1000", text)
	}
	return errors.Unwrap(err)
}

func parseTruth(text string) (truth, ok bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}
