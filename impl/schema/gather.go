package schema

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/parser/fastscan"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
)

// Files is where a command finds the files that a schema refers to. A broker has none.
// Paths are absolute, with forward slashes.
type Files interface {
	// ReadText returns a regular file's text.
	ReadText(path string) (string, error)
	// ReadDir lists a directory, in order of name.
	ReadDir(path string) ([]fs.DirEntry, error)
}

// Source is a definition as a user has it.
type Source struct {
	Type durable.SchemaType
	Text string
	// Path is where the text is, and Include has further directories to look in.
	Path    string
	Include []string
}

// maxSearched bounds the directory entries that are looked at to find a type or an $id.
const maxSearched = 4096

type gatherer struct {
	Source
	files Files
	// used has the paths of the files that have been taken, and bytes their size.
	used  []string
	bytes int
}

// Gather returns a definition that is complete in itself, and the paths of the other files
// that went into it. A text that needs no other file is returned as it is, right or wrong.
func Gather(source Source, files Files) (definition string, used []string, err error) {
	g := &gatherer{Source: source, files: files, bytes: len(source.Text)}
	err = recovering(func() (err error) {
		switch {
		case isBundle(source.Text):
		case source.Type == durable.Protobuf:
			definition, err = g.gatherProtobuf()
		case source.Type == durable.JSONSchema:
			definition, err = g.gatherJSON()
		case source.Type == durable.Avro:
			definition, err = g.gatherAvro()
		}
		return err
	})
	if len(g.used) == 0 && definition == "" {
		definition = source.Text
	}
	return definition, g.used, err
}

// take counts a file toward the limit on a schema's size.
func (g *gatherer) take(name, text string) error {
	g.used, g.bytes = append(g.used, name), g.bytes+len(text)
	if g.bytes > durable.MaxSchemaBytes {
		return fmt.Errorf("%w: with %s, the schema's files have %d bytes; the limit is %d", message.ErrLimit, name, g.bytes, durable.MaxSchemaBytes)
	}
	return nil
}

// neighbours returns the files with an extension in and below the schema's directory and the
// included ones, nearest first.
func (g *gatherer) neighbours(extension string) (paths []string) {
	searched := 0
	for pending := append([]string{path.Dir(g.Path)}, g.Include...); len(pending) > 0 && searched < maxSearched; pending = pending[1:] {
		entries, _ := g.files.ReadDir(pending[0]) // What cannot be read is reported as a missing type.
		for _, entry := range entries[:min(len(entries), maxSearched-searched)] {
			searched++
			switch name := path.Join(pending[0], entry.Name()); {
			case strings.HasPrefix(entry.Name(), ".") || name == g.Path:
			case entry.IsDir():
				pending = append(pending, name)
			case strings.EqualFold(path.Ext(name), extension):
				paths = append(paths, name)
			}
		}
	}
	return paths
}

// ancestors returns a file's directory and those above it, nearest first.
func ancestors(name string) (dirs []string) {
	for dir := path.Dir(name); dir != name && dir != "."; name, dir = dir, path.Dir(dir) {
		dirs = append(dirs, dir)
	}
	return dirs
}

func (g *gatherer) gatherProtobuf() (string, error) {
	files, places := []file{{text: g.Text}}, []string{g.Path}
	builtIn := protocompile.WithStandardImports(protocompile.CompositeResolver{})
	for i := 0; i < len(files); i++ {
		scanned, _ := fastscan.Scan(places[i], strings.NewReader(files[i].text)) // The broker reports bad syntax.
		for _, imported := range scanned.Imports {
			name := imported.Path
			if _, err := builtIn.FindFileByPath(name); err == nil || slices.ContainsFunc(files, func(f file) bool { return f.name == name }) {
				continue
			}
			place, text, err := g.findImport(name, places[i])
			if err == nil {
				err = g.take(place, text)
			}
			if err != nil {
				return "", err
			}
			files, places = append(files, file{name, text}), append(places, place)
		}
	}
	if len(files) == 1 {
		return "", nil
	}
	own := path.Base(g.Path)
	for slices.ContainsFunc(files, func(f file) bool { return f.name == own }) {
		own = "_" + own
	}
	files[0].name = own
	return bundle(files), nil
}

// findImport looks in the included directories, and then in those that hold the schema or the
// importer, since an import's path usually starts at the root of a tree of files.
func (g *gatherer) findImport(name, importer string) (place, text string, err error) {
	if path.IsAbs(name) || path.Ext(name) != ".proto" || strings.ContainsAny(name, "\r\n") {
		return "", "", fmt.Errorf("%s imports %q, which is not a relative path to a .proto file", importer, name)
	}
	for _, dir := range slices.Concat(g.Include, ancestors(g.Path), ancestors(importer)) {
		place = path.Join(dir, name)
		text, err = g.files.ReadText(place)
		if !isAbsent(err) && place != importer {
			return place, text, err
		}
	}
	return "", "", fmt.Errorf("%s imports %q, which is not beside it or under a directory above it; name its root with --include", importer, name)
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
