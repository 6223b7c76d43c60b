package report

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/tandem/sim/explain"
	"example.com/tandem/sim/scenario"
	"example.com/tandem/sim/world"
)

// The drawing's measures, in pixels.
const (
	rowHeight   = 54
	nodeHeight  = 42
	switchWidth = 100
	hostWidth   = 270
	edgeWidth   = 300
	bendAfter   = 16
	// maxNodes is the most switches and groups of hosts that are drawn.
	maxNodes = 200
	// A node's text is cut to these numbers of characters.
	switchLetters, hostLetters, roleLetters = 11, 34, 46
)

// Topology is a drawing of a network as a tree, with its root at the left.
type Topology struct {
	Root          string
	Nodes         []*Node
	Width, Height int
	Omitted       int
}

// Node is a switch, or some hosts that are alike.
type Node struct {
	Kind, Name, Role      string
	X, Top, Width, Height int
	Bottleneck            bool
	// Edge is nil for the root.
	Edge *Edge

	children []*Node
}

// Edge is the link to a node from its switch.
type Edge struct {
	FromX, FromY, BendX, ToX, Y int
	Link, Load                  string
	Bottleneck                  bool
}

// TopologyOf draws a scenario's network, with the loads and the bottlenecks that the simulator found.
func TopologyOf(s *scenario.Scenario, e *explain.Explanation) *Topology {
	t := &Topology{Root: s.Switches[0].Name}
	var switches []*Node
	for i, sw := range s.Switches {
		switches = append(switches, &Node{Kind: "switch", Name: shorten(sw.Name, switchLetters), Role: "switch", Width: switchWidth})
		if i > 0 {
			switches[i].Edge = edgeOf(sw.Link, e, true, sw.Name)
		}
	}
	for hosts := s.Hosts(); len(hosts) > 0; {
		first, count := &hosts[0], 1
		names := []string{first.Name}
		for ; count < len(hosts) && alike(first, &hosts[count]); count++ {
			names = append(names, hosts[count].Name)
		}
		switches[first.Switch].children = append(switches[first.Switch].children, nodeOf(first, names, e))
		hosts = hosts[count:]
	}
	for i, sw := range s.Switches[1:] {
		switches[sw.Parent].children = append(switches[sw.Parent].children, switches[i+1])
	}
	t.layOut(switches[0], 2)
	// A bottleneck's line is drawn last, over the trunk that it shares with others.
	slices.SortStableFunc(t.Nodes, func(a, b *Node) int { return a.layer() - b.layer() })
	return t
}

func (n *Node) layer() int {
	if n.Edge != nil && n.Edge.Bottleneck {
		return 1
	}
	return 0
}

// alike reports whether two hosts are members of the same groups. A cluster's members are drawn apart.
func alike(a, b *scenario.Host) bool {
	return !a.IsBroker() && slices.Equal(a.Subscribers, b.Subscribers) &&
		slices.EqualFunc(a.Streams, b.Streams, func(x, y scenario.Stream) bool { return x.Publisher == y.Publisher })
}

func nodeOf(h *scenario.Host, names []string, e *explain.Explanation) *Node {
	n := &Node{Kind: "host", Name: names[0], Width: hostWidth, Edge: edgeOf(h.Link, e, false, names...)}
	if len(names) > 1 {
		n.Name += " to " + names[len(names)-1]
	}
	var topics, filters, roles []string
	for _, stream := range h.Streams {
		topics = append(topics, stream.Topic)
	}
	for _, subscriber := range h.Subscribers {
		for _, filter := range subscriber.Filters {
			filters = append(filters, filter.Pattern)
		}
	}
	if topics != nil {
		roles = append(roles, "pub "+strings.Join(topics, ", "))
	}
	if filters != nil {
		roles = append(roles, "sub "+strings.Join(filters, ", "))
	}
	if h.IsBroker() {
		n.Kind, roles = "broker", []string{"broker"}
	}
	n.Name, n.Role = shorten(n.Name, hostLetters), shorten(strings.Join(roles, "; "), roleLetters)
	n.Bottleneck = slices.ContainsFunc(e.Topics, func(t explain.Topic) bool { return slices.Contains(names, t.Bottleneck.Host) })
	return n
}

// edgeOf describes the links of a switch, or of some hosts by the busiest of them.
func edgeOf(link scenario.Link, e *explain.Explanation, isSwitch bool, names ...string) *Edge {
	var up, down float64
	for _, name := range names {
		up = max(up, e.Links[world.WireID{Name: name, Switch: isSwitch, Up: true}])
		down = max(down, e.Links[world.WireID{Name: name, Switch: isSwitch}])
	}
	edge := &Edge{Link: link.Delay.String()}
	if link.Jitter > 0 {
		edge.Link += " ± " + link.Jitter.String()
	}
	edge.Link += ", " + link.Rate()
	if link.Loss > 0 {
		edge.Link += fmt.Sprintf(", %.3g%% loss", 100*link.Loss)
	}
	if link.BitsPerSecond > 0 {
		edge.Load = fmt.Sprintf("%.0f%% busy up, %.0f%% down", 100*up, 100*down)
	}
	edge.Bottleneck = slices.ContainsFunc(e.Topics, func(t explain.Topic) bool {
		wire := t.Bottleneck.Wire
		return wire != nil && wire.Switch == isSwitch && slices.Contains(names, wire.Name)
	})
	return edge
}

// layOut gives each leaf below a node a row of its own, and puts each switch midway between its children.
func (t *Topology) layOut(n *Node, x int) (drawn bool) {
	if len(t.Nodes) == maxNodes {
		t.Omitted++
		for _, child := range n.children {
			t.layOut(child, x)
		}
		return false
	}
	t.Nodes = append(t.Nodes, n)
	n.X, n.Top, n.Height = x, t.Height+(rowHeight-nodeHeight)/2, nodeHeight
	t.Width = max(t.Width, x+n.Width+2)
	n.children = slices.DeleteFunc(n.children, func(child *Node) bool { return !t.layOut(child, x+n.Width+edgeWidth) })
	if len(n.children) == 0 {
		t.Height += rowHeight
		return true
	}
	n.Top = (n.children[0].Top + n.children[len(n.children)-1].Top) / 2
	for _, child := range n.children {
		edge := child.Edge
		edge.FromX, edge.FromY = x+n.Width, n.Top+nodeHeight/2
		edge.BendX, edge.ToX, edge.Y = edge.FromX+bendAfter, child.X, child.Top+nodeHeight/2
	}
	return true
}

func shorten(text string, letters int) string {
	if utf8.RuneCountInString(text) <= letters {
		return text
	}
	return fmt.Sprintf("%.*s…", letters-1, text)
}
