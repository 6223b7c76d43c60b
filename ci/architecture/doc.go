// Package architecture holds the project's structural rules, as tests: what
// the root holds, which folder may import which, that the model is pure, that
// the client stays light, that the command is portable, and that no if or switch
// hides a side effect in its header.
//
// Each rule also runs against the module in testdata/bad, where it must find
// exactly the faults that were put there.
package architecture
