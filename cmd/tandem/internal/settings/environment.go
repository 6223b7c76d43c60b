package settings

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"example.com/tandem/model/yamlfile"
)

const variablePrefix = "TANDEM_"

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

// warnOfMisspelledVariables reports only near misses, such as TANDEM_TOKN, which
// could leave a broker open. Any other variable may belong to another program.
func warnOfMisspelledVariables(names []string, warn Warn) {
	known := slices.Concat(names, credentialFlags, []string{"broker", "token"})
	for _, entry := range os.Environ() {
		variable, _, _ := strings.Cut(entry, "=")
		if name, ours := strings.CutPrefix(variable, variablePrefix); ours {
			meant := yamlfile.Nearest(strings.ToLower(strings.ReplaceAll(name, "_", "-")), known)
			if meant != "" && variableFor(meant) != variable {
				warn("warning: %s is not a setting; did you mean %s?", variable, variableFor(meant))
			}
		}
	}
}
