package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/tandem/model/yamlfile"
)

// Every flag of the broker is also a variable and a key of its settings file:
// --max-connections is TANDEM_MAX_CONNECTIONS and max-connections. A flag beats a
// variable, which beats the file.
const (
	settingsVersion  = 1
	settingsFlag     = "config"
	variablePrefix   = "TANDEM_"
	maxSettingsBytes = 16 << 20
	maxSettingsItems = 1 << 16
)

var settingsFormat = yamlfile.Format{
	MaxBytes: maxSettingsBytes,
	TooLarge: "use wildcards in place of long lists of topics",
	Empty:    "begin it with version: 1",
	Hints:    map[string]yamlfile.Hint{"token": SecretHint, "tokens": SecretHint, "password": SecretHint, "secret": SecretHint},
}

// SecretHint answers a key under which somebody has written a secret.
var SecretHint = yamlfile.Hint{Text: "secrets do not go in this file; use token-file, or a variable"}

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

// locate adds the file, line and key to an error that only showed once the
// settings were used, if it names one of them or its value.
func (f *settingsFile) locate(err error) error {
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
func (f *settingsFile) path(v yamlfile.Value) string {
	path := v.Text("")
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(f.folder, path)
}

// applySettings fills in the flags that the command line left out. It returns the
// file, if there is one, for the sections that are not flags.
func applySettings(command *cobra.Command, sections ...string) (*settingsFile, error) {
	flags := command.Flags()
	var names []string
	flags.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	names = slices.DeleteFunc(names, func(name string) bool { return name == "help" })
	warnOfMisspelledVariables(command, names)
	if err := applyVariables(flags, names); err != nil {
		return nil, err
	}
	path := flags.Lookup(settingsFlag).Value.String()
	if path == "" {
		return nil, nil
	}
	file, err := readSettings(path)
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == settingsFlag })
	file.sections = file.Fields(slices.Concat([]string{"version"}, sections, names)...)
	for _, name := range names {
		if v := file.sections[name]; v.Present() && !flags.Changed(name) {
			file.apply(flags, flags.Lookup(name), v)
		}
	}
	return file, file.Err()
}

func variableFor(flag string) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// applyVariables sets those of the named flags that only the environment gives.
func applyVariables(flags *pflag.FlagSet, names []string) error {
	for _, name := range names {
		values := []string{os.Getenv(variableFor(name))}
		if values[0] == "" || flags.Changed(name) {
			continue
		}
		if isRepeatable(flags.Lookup(name)) {
			values = strings.Split(values[0], ",")
		}
		for _, value := range values {
			if err := setFlag(flags, name, value); err != nil {
				return fmt.Errorf("%s: %w", variableFor(name), err)
			}
		}
	}
	return nil
}

// warnOfMisspelledVariables speaks only of near misses, such as TANDEM_TOKN,
// which could leave a broker open. Others may be meant for something else.
func warnOfMisspelledVariables(command *cobra.Command, names []string) {
	known := slices.Concat(names, credentialFlags, []string{"broker", "token"})
	for _, entry := range os.Environ() {
		variable, _, _ := strings.Cut(entry, "=")
		if name, ours := strings.CutPrefix(variable, variablePrefix); ours {
			meant := yamlfile.Nearest(strings.ToLower(strings.ReplaceAll(name, "_", "-")), known)
			if meant != "" && variableFor(meant) != variable {
				notef(command, "warning: %s is not a setting; did you mean %s?", variable, variableFor(meant))
			}
		}
	}
}

func readSettings(path string) (*settingsFile, error) {
	data, err := readAtMost(path, maxSettingsBytes+1)
	if err != nil {
		return nil, fmt.Errorf("reading the settings: %w", err)
	}
	root, err := settingsFormat.Read(path, data)
	if err != nil {
		return nil, err
	}
	root.CheckVersion(settingsVersion)
	return &settingsFile{Value: root, folder: filepath.Dir(path)}, root.Err()
}

func (f *settingsFile) apply(flags *pflag.FlagSet, flag *pflag.Flag, v yamlfile.Value) {
	items := []yamlfile.Value{v}
	if isRepeatable(flag) {
		items = v.List(maxSettingsItems)
	}
	placeholder, _ := pflag.UnquoteUsage(flag)
	for _, item := range items {
		text := item.Text("")
		if slices.Contains([]string{"file", "directory", "dir", "folder", "path"}, strings.ToLower(placeholder)) {
			text = f.path(item)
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
