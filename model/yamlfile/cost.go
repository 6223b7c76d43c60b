package yamlfile

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// The limits on what a file may cost to read, beside that on its size.
const (
	// maxEntries bounds a file's keys and list items, each of which takes the
	// parser some hundreds of bytes.
	maxEntries = 1 << 20
	// maxAliasedValues and maxAliasedBytes bound what all the aliases of a file stand for.
	maxAliasedValues = 500_000
	maxAliasedBytes  = 16 << 20
)

// countEntries counts the marks that can begin a key or a list item. It needs no
// parser, so it also counts such marks in comments and quoted text.
func countEntries(text []byte) (count int) {
	for i, c := range text {
		endsWord := i+1 == len(text) || text[i+1] <= ' ' || text[i+1] > '~' // Some line breaks are not ASCII.
		if c == ',' || c == '[' || c == '{' || endsWord && strings.IndexByte("-:?", c) >= 0 {
			count++
		}
	}
	return count
}

// expansion adds up what a document's aliases stand for. It stops at the first
// limit, so it takes a bounded time however they nest.
type expansion struct {
	reader        *reader
	values, bytes int
	// open is the anchors that the current node lies within.
	open map[*yaml.Node]bool
}

func (r *reader) checkAliases(document *yaml.Node) {
	e := expansion{reader: r, open: map[*yaml.Node]bool{}}
	e.visit(document, nil)
}

// visit is given the outermost alias by which node was reached, or nil.
func (e *expansion) visit(node, alias *yaml.Node) {
	if alias != nil {
		e.values, e.bytes = e.values+1, e.bytes+len(node.Value)
	}
	switch {
	case e.reader.err != nil:
	case e.values > maxAliasedValues || e.bytes > maxAliasedBytes:
		Value{reader: e.reader, line: alias.Line}.Fail("the aliases up to here stand for more than the limit of %d values or %d bytes; repeat less, or split the file",
			maxAliasedValues, maxAliasedBytes)
	case e.open[node.Alias]:
		Value{reader: e.reader, line: node.Line}.Fail("the alias *%s is inside its own anchor, so it has no end", node.Value)
	case node.Alias != nil && alias == nil:
		e.visit(node.Alias, node)
	case node.Alias != nil:
		e.visit(node.Alias, alias)
	default:
		if node.Anchor != "" {
			e.open[node] = true
			defer delete(e.open, node)
		}
		for _, child := range node.Content {
			e.visit(child, alias)
		}
	}
}
