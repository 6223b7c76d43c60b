// Package compat checks that the working tree works with every release. Its
// tests build each commit in releases.txt from the repository's history, and
// run those binaries beside the working tree's on loopback, in every mode.
//
// The tests need git and that history, so they are behind a build tag:
//
//	go test -tags compat ./ci/compat
//
// They import none of Tandem's packages. They see only what a user sees, and so
// a change of structure never has a reason to edit them.
package compat
