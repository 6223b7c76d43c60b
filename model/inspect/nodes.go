package inspect

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/message"
	"example.com/tandem/model/status"
)

const (
	// maxNodes is how many nodes a role may have before those that are alike become one.
	maxNodes = 24
	// maxTroubledNodes is how many more it may have for peers in trouble.
	maxTroubledNodes = 12
)

// unplaced is the place of a member whose first traffic came while the map was being drawn.
const unplaced = -1

// member is a peer in one role, or a queue, before any are put together.
type member struct {
	status.Node
	// troubled says that the member, or a link of its, is not well.
	troubled bool
	// place is its node's in the map.
	place int
}

type memberKey struct {
	role string
	peer message.PeerID
	// name is a queue's, or the user of confirmed publishes whose peer is not known.
	name     string
	isBroker bool
}

// placeMembers gives each member a node, and returns the nodes.
func placeMembers(members *ordered.Map[memberKey, *member]) []status.Node {
	nodes := []status.Node{}
	for _, role := range []string{status.Sender, status.Queue, status.Receiver} {
		var inRole []*member
		for _, m := range members.All() {
			if m.Role == role {
				inRole = append(inRole, m)
			}
		}
		for _, group := range groupMembers(inRole) {
			for _, m := range group {
				m.place = len(nodes)
			}
			nodes = append(nodes, nodeOf(group))
		}
	}
	return nodes
}

// groupMembers leaves each member by itself if there is room. Otherwise those in trouble stay
// by themselves, the others join those that are alike, and the smallest groups become one.
func groupMembers(members []*member) (groups [][]*member) {
	slices.SortStableFunc(members, func(x, y *member) int {
		return cmp.Or(severity(y.State)-severity(x.State), cmp.Compare(x.Name, y.Name), cmp.Compare(x.Peer, y.Peer))
	})
	type likeness struct {
		kind       string
		user, name status.Text
	}
	var alike [][]*member
	places := map[likeness]int{}
	for _, m := range members {
		if len(members) <= maxNodes || m.troubled && len(groups) < maxTroubledNodes {
			groups = append(groups, []*member{m})
			continue
		}
		key := likeness{m.Kind, m.User, withoutNumbers(m.Name)}
		place, known := places[key]
		if !known {
			place, places[key], alike = len(alike), len(alike), append(alike, nil)
		}
		alike[place] = append(alike[place], m)
	}
	if len(alike) > maxNodes {
		slices.SortStableFunc(alike, func(x, y []*member) int { return len(y) - len(x) })
		alike = append(alike[:maxNodes-1], slices.Concat(alike[maxNodes-1:]...))
	}
	return append(groups, alike...)
}

// nodeOf keeps only what all the members of a group have in common.
func nodeOf(group []*member) status.Node {
	node := group[0].Node
	node.Count = len(group)
	pattern := withoutNumbers(node.Name)
	for _, m := range group[1:] {
		node.Peer, node.Backlog, node.State = 0, node.Backlog+m.Backlog, worse(node.State, m.State)
		if m.Kind != node.Kind {
			node.Kind = ""
		}
		if m.User != node.User {
			node.User = ""
		}
		if m.Name != node.Name {
			if withoutNumbers(m.Name) != pattern {
				pattern = ""
			}
			node.Name = pattern
		}
	}
	return node
}

// withoutNumbers puts * in place of what tells the instances of one program apart: the part of a
// word from its first digit on, or all of a word that is a hexadecimal number.
func withoutNumbers(name status.Text) status.Text {
	var out strings.Builder
	isSeparator := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for rest := string(name); rest != ""; {
		end := strings.IndexFunc(rest, isSeparator)
		if end < 0 {
			end = len(rest)
		}
		word := rest[:max(end, 1)]
		rest = rest[len(word):]
		switch digit := strings.IndexAny(word, "0123456789"); {
		case digit < 0:
			out.WriteString(word)
		case strings.Trim(word, "0123456789abcdefABCDEF") == "":
			out.WriteString("*")
		default:
			out.WriteString(word[:digit] + "*")
		}
	}
	return status.Text(out.String())
}
