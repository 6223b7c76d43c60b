package transcript

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
)

// Command carries out a line of a script.
type Command func(*World, *Line)

var standardCommands = map[string]Command{
	"broker": addBroker, "client": addClient, "peer": addPeers,
	"advance": (*World).advance, "jump": (*World).jump,
	"cut": (*World).cut, "drop": (*World).drop, "partition": (*World).partition, "heal": (*World).heal,
	"clog":    func(w *World, l *Line) { w.clogged[w.route(l)] = true },
	"unclog":  func(w *World, l *Line) { delete(w.clogged, w.route(l)) },
	"crash":   func(w *World, l *Line) { w.Node(l.Word()).crash() },
	"restart": func(w *World, l *Line) { w.Node(l.Word()).restart() },
	"setup":   func(w *World, _ *Line) { w.inSetup = true },
	"hide":    func(w *World, l *Line) { w.setHidden(l.Words(), true) },
	"show":    func(w *World, l *Line) { w.setHidden(l.Words(), false) },
}

// Run runs each script in the folder testdata in a world of its own. The
// scripts may use the extra commands as well as the standard ones.
func Run(t *testing.T, extra map[string]Command) {
	known := maps.Clone(standardCommands)
	maps.Copy(known, extra)
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		w := newWorld(known)
		datadriven.RunTest(t, path, func(t *testing.T, block *datadriven.TestData) string {
			w.t, w.position, w.inSetup = t, block.Pos, false
			w.output.Reset()
			w.run(&Line{world: w, Verb: block.Cmd, args: slices.Clone(block.CmdArgs)})
			for text := range strings.Lines(block.Input) {
				w.run(w.parseLine(text))
			}
			return w.output.String()
		})
	})
}

func (w *World) run(l *Line) {
	if command := w.commands[l.Verb]; command != nil {
		command(w, l)
	} else {
		n := w.Node(l.Verb)
		if n.program == nil {
			w.Fatalf("%s is down", n.Name)
		}
		l.Verb = l.Word()
		n.program.Do(l)
	}
	if len(l.args) > 0 {
		w.Fatalf("%s does not take %v", l.Verb, l.args)
	}
	w.settle()
}

// Line is one command of a script. Its methods consume the arguments, and the
// script fails if any is left over.
type Line struct {
	// Verb is the command. In a line for one node, it follows the node's name.
	Verb string

	world *World
	args  []datadriven.CmdArg
}

func (w *World) parseLine(text string) *Line {
	verb, args, err := datadriven.ParseLine(text)
	if err != nil {
		w.Fatalf("%v", err)
	}
	return &Line{world: w, Verb: verb, args: args}
}

// Word consumes the next argument, which must be a bare word.
func (l *Line) Word() string {
	if len(l.args) == 0 || len(l.args[0].Vals) > 0 {
		l.world.Fatalf("%s needs another word", l.Verb)
	}
	word := l.args[0].Key
	l.args = l.args[1:]
	return word
}

// Words consumes the bare words up to the first NAME=VALUE.
func (l *Line) Words() (words []string) {
	for len(l.args) > 0 && len(l.args[0].Vals) == 0 {
		words = append(words, l.Word())
	}
	return words
}

// Option consumes the named argument, if it is there, and returns its values.
func (l *Line) Option(name string) (values []string, found bool) {
	i := slices.IndexFunc(l.args, func(arg datadriven.CmdArg) bool { return arg.Key == name })
	if i < 0 {
		return nil, false
	}
	values = l.args[i].Vals
	l.args = slices.Delete(l.args, i, i+1)
	return values, true
}

// Unknown fails the script, for a verb that a node does not have.
func (l *Line) Unknown() { l.world.Fatalf("this node has no command %q", l.Verb) }

func (l *Line) duration() time.Duration {
	d, err := time.ParseDuration(l.Word())
	if err != nil {
		l.world.Fatalf("%v", err)
	}
	return d
}

// Fatalf fails the script at the current block.
func (w *World) Fatalf(format string, args ...any) {
	w.t.Helper()
	w.t.Fatalf("%s: %s\n%s", w.position, fmt.Sprintf(format, args...), &w.output)
}

func (w *World) setHidden(tags []string, hidden bool) {
	for _, tag := range tags {
		w.hidden[tag] = hidden
	}
}

func (w *World) visible(tags ...string) bool {
	return !w.inSetup && !slices.ContainsFunc(tags, func(tag string) bool { return w.hidden[tag] })
}

// print adds a line to the output, with the nodes' names in place of their IDs.
func (w *World) print(text string, tags ...string) {
	if !w.visible(tags...) {
		return
	}
	for _, n := range w.nodes {
		text = strings.ReplaceAll(text, n.ID.String(), n.Name)
	}
	w.output.WriteString(text + "\n")
}
