//go:build plan9

package impure
