package manual

import (
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"
)

const projectDir = "../.."

// page is a Markdown file, split into what is inside fences and what is not.
type page struct {
	// prose has a line for each of the file's, which is empty if that is code.
	prose  []string
	blocks []block
}

type block struct {
	language string
	// firstLine is the number in the file of lines[0].
	firstLine int
	lines     []string
}

func parsePage(text string) page {
	var p page
	var open *block
	for i, line := range strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n") {
		language, isFence := strings.CutPrefix(strings.TrimSpace(line), "```")
		prose := ""
		switch {
		case isFence && open == nil:
			open = &block{language: language, firstLine: i + 2}
		case isFence:
			p.blocks, open = append(p.blocks, *open), nil
		case open != nil:
			open.lines = append(open.lines, line)
		case !strings.HasPrefix(line, "    "):
			prose = line
		}
		p.prose = append(p.prose, prose)
	}
	return p
}

// readManual returns the README and every page under docs, by their paths.
func readManual(t *testing.T, files fs.FS) map[string]page {
	t.Helper()
	pages := map[string]page{"README.md": readPage(t, files, "README.md")}
	err := fs.WalkDir(files, "docs", func(name string, _ fs.DirEntry, err error) error {
		if path.Ext(name) == ".md" {
			pages[name] = readPage(t, files, name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return pages
}

func readPage(t *testing.T, files fs.FS, name string) page {
	t.Helper()
	text, err := fs.ReadFile(files, name)
	if err != nil {
		t.Fatal(err)
	}
	return parsePage(string(text))
}

func projectFiles() fs.FS { return os.DirFS(projectDir) }
