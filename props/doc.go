// Package props gathers the suites that `tandem check` runs. Each registers
// itself in a file of its own here.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package props
