package main

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// topicBranch is a topic, or a start that several share.
type topicBranch struct {
	path     string
	topic    *listedTopic
	children []*topicBranch
	byPath   map[string]*topicBranch
}

// levelEnds are the separators of both the dialects that have levels.
const levelEnds = "/."

// topicTreeDepth is where the tree stops branching.
const topicTreeDepth = 16

func (b *topicBranch) add(topic *listedTopic) {
	name := string(topic.Name)
	for depth, end := 1, 0; depth == 1 || end < len(name); depth++ {
		if next := strings.IndexAny(name[min(end+1, len(name)):], levelEnds); next >= 0 && depth < topicTreeDepth {
			end += 1 + next
		} else {
			end = len(name)
		}
		child := b.byPath[name[:end]]
		if child == nil {
			child = &topicBranch{path: name[:end], byPath: map[string]*topicBranch{}}
			b.children, b.byPath[child.path] = append(b.children, child), child
		}
		b = child
	}
	b.topic = topic
}

// writeTopicTree gives every topic its whole name, to be copied or searched for.
func writeTopicTree(out io.Writer, topics []listedTopic) error {
	root := &topicBranch{byPath: map[string]*topicBranch{}}
	for i := range topics {
		root.add(&topics[i])
	}
	var page bytes.Buffer
	table := tabwriter.NewWriter(&page, 0, 0, 2, ' ', 0)
	for _, branch := range root.children {
		branch.write(table, "", "")
	}
	_ = table.Flush() // A buffer takes every write.
	for line := range strings.Lines(page.String()) {
		if _, err := fmt.Fprintln(out, strings.TrimRight(line, " \n")); err != nil {
			return err
		}
	}
	return nil
}

func (b *topicBranch) write(out io.Writer, lead, indent string) {
	for b.topic == nil && len(b.children) == 1 {
		b = b.children[0]
	}
	if t := b.topic; t != nil {
		fmt.Fprintf(out, "%s%s\t%s, %s%s\n", lead, escape(b.path),
			plural(t.Publishers, "publisher"), plural(t.Subscriptions, "subscription"), t.declaration())
	} else {
		fmt.Fprintf(out, "%s%s\t\n", lead, escape(b.children[0].path[:len(b.path)+1]))
	}
	for i, child := range b.children {
		if i < len(b.children)-1 {
			child.write(out, indent+"├── ", indent+"│   ")
		} else {
			child.write(out, indent+"└── ", indent+"    ")
		}
	}
}

func (t *listedTopic) declaration() string {
	switch {
	case t.Schema != "":
		return ", schema " + escape(t.Schema)
	case t.Declared:
		return ", declared"
	}
	return ""
}
