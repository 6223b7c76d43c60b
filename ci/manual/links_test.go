package manual

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

const index = "docs/README.md"

var (
	codeSpan    = regexp.MustCompile("`[^`]*`")
	linkTarget  = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchors returns the names that GitHub gives the page's headings.
func (p page) anchors() (anchors []string) {
	seen := map[string]int{}
	for _, line := range p.prose {
		match := heading.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		title := linkTarget.ReplaceAllString(match[1], "")
		anchor := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title), ""), " ", "-")
		repeats := seen[anchor]
		seen[anchor]++
		if repeats > 0 {
			anchor = fmt.Sprint(anchor, "-", repeats)
		}
		anchors = append(anchors, anchor)
	}
	return anchors
}

// link leads to a file of the project.
type link struct {
	line         int
	file, anchor string
}

// links leaves out those to other sites, which a test must not visit.
func (p page) links(name string) (links []link) {
	for i, line := range p.prose {
		for _, match := range linkTarget.FindAllStringSubmatch(codeSpan.ReplaceAllString(line, ""), -1) {
			file, anchor, _ := strings.Cut(match[1], "#")
			switch {
			case file == "":
				links = append(links, link{i + 1, name, anchor})
			case !strings.Contains(file, "://"):
				links = append(links, link{i + 1, path.Join(path.Dir(name), file), anchor})
			}
		}
	}
	return links
}

func linkFaults(t *testing.T, files fs.FS) (faults []string) {
	t.Helper()
	pages := readManual(t, files)
	listed := map[string]bool{"README.md": true, index: true}
	for _, l := range pages[index].links(index) {
		listed[l.file] = true
	}
	for _, name := range slices.Sorted(maps.Keys(pages)) {
		if !listed[name] {
			faults = append(faults, fmt.Sprintf("%s is not listed in %s", name, index))
		}
		for _, l := range pages[name].links(name) {
			if _, err := fs.Stat(files, l.file); err != nil {
				faults = append(faults, fmt.Sprintf("%s:%d: there is no file %s", name, l.line, l.file))
			} else if l.anchor != "" && !slices.Contains(pages[l.file].anchors(), l.anchor) {
				faults = append(faults, fmt.Sprintf("%s:%d: %s has no heading #%s", name, l.line, l.file, l.anchor))
			}
		}
	}
	return faults
}

func TestEveryLinkResolvesAndEveryPageIsListed(t *testing.T) {
	t.Parallel()
	for _, fault := range linkFaults(t, projectFiles()) {
		t.Error(fault)
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	t.Parallel()
	got := linkFaults(t, fstest.MapFS{
		"README.md": {Data: []byte("[a](docs/a.md#pubsub-and-why) [b](docs/a.md#limits-1) [c](https://example.com/) `[d](gone.md)`\n" +
			"[e](docs/a.md#comment) ![f](docs/gone.png) [g](#nowhere)")},
		index:       {Data: []byte("[a](a.md) [up](../README.md)")},
		"docs/a.md": {Data: []byte("# Pub/Sub, and `why`\n## Limits\n## Limits\n```\n# comment\n```\n")},
		"docs/b.md": {},
	})
	want := []string{
		"README.md:2: docs/a.md has no heading #comment",
		"README.md:2: there is no file docs/gone.png",
		"README.md:2: README.md has no heading #nowhere",
		"docs/b.md is not listed in docs/README.md",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
