package schema

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

// outwardReference matches a reference that may lead out of its document.
var outwardReference = regexp.MustCompile(`"\$(ref|dynamicRef|recursiveRef)"\s*:\s*"[^#]`)

// jsonGatherer is a loader that finds a file for each URL that the compiler asks for.
type jsonGatherer struct {
	*gatherer
	// loaded is named by URL. missing is why the first URL could not be loaded.
	loaded  []file
	missing error
	// places has the directory that stands for the directory of each $id seen so far.
	places []placement
}

type placement struct {
	id  *url.URL
	dir string
}

func (g *gatherer) gatherJSON() (string, error) {
	if !outwardReference.MatchString(g.Text) {
		return "", nil
	}
	own := file{(&url.URL{Scheme: "tandem", Path: "/" + strings.TrimPrefix(g.Path, "/")}).String(), g.Text}
	j := &jsonGatherer{gatherer: g, loaded: []file{own}}
	j.place(g.Text, g.Path)
	_, err := compileWithLoader(own, j)
	if j.missing != nil || err != nil && len(g.used) > 0 {
		return "", cmp.Or(j.missing, err)
	}
	if _, alone := compileJSON([]file{{text: g.Text}}); err != nil || len(g.used) == 0 && alone == nil {
		return "", nil
	}
	return bundle(shortenNames(j.loaded)), nil
}

// shortenNames leaves out as much of the files' common directory as the references allow, so
// that the definition is the same wherever the files are kept.
func shortenNames(files []file) []file {
	own := files[0].name
	for end := len(own); end > len(baseURL); {
		end = strings.LastIndex(own[:end], "/")
		short := slices.Clone(files)
		for i := range short {
			short[i].name = strings.TrimPrefix(short[i].name, own[:end+1])
		}
		if _, err := compileJSON(short); err == nil && !slices.ContainsFunc(short, func(f file) bool { return strings.HasPrefix(f.name, baseURL) }) {
			return short
		}
	}
	return files
}

// idOf returns the URL that a document gives itself, or an empty string.
func idOf(text string) string {
	document, _ := parseDefinition(text)
	object, _ := document.(map[string]any)
	id, _ := object["$id"].(string)
	older, _ := object["id"].(string)
	return strings.TrimSuffix(cmp.Or(id, older), "#")
}

func (j *jsonGatherer) place(text, name string) {
	if id, err := url.Parse(idOf(text)); err == nil && id.IsAbs() {
		j.places = append(j.places, placement{id, path.Dir(name)})
	}
}

// Load implements jsonschema.URLLoader.
func (j *jsonGatherer) Load(address string) (document any, err error) {
	name, text, err := j.find(address)
	if err == nil {
		document, err = parseDefinition(text)
		if err != nil {
			err = fmt.Errorf("%s: %w", name, err)
		}
	}
	if err == nil {
		err = j.take(name, text)
	}
	if err != nil {
		j.missing = cmp.Or(j.missing, err)
		return nil, err
	}
	j.loaded = append(j.loaded, file{address, text})
	j.place(text, name)
	return document, nil
}

// find reads the file at a relative reference's path. For any other URL, it takes the file that
// lies as the URL does from a known $id, or else the neighbour that has the URL as its $id.
func (j *jsonGatherer) find(address string) (name, text string, err error) {
	wanted, err := url.Parse(address)
	if err != nil {
		return "", "", err
	}
	var candidates []string
	if wanted.Scheme == "tandem" {
		candidates = append(candidates, wanted.Path)
		if !path.IsAbs(j.Path) { // The path begins with a Windows drive.
			candidates[0] = wanted.Path[1:]
		}
	}
	for _, known := range j.places {
		if known.id.Scheme == wanted.Scheme && known.id.Host == wanted.Host {
			candidates = append(candidates, path.Join(known.dir, relativePath(path.Dir("/"+known.id.Path), wanted.Path)))
		}
	}
	for _, name := range candidates {
		if text, err := j.files.ReadText(name); !isAbsent(err) {
			return name, text, err
		}
	}
	for _, name := range j.neighbours(".json") {
		text, _ := j.files.ReadText(name)
		if id := idOf(text); id != "" && (id == address || wanted.Scheme == "tandem" && id == wanted.Path) {
			return name, text, nil
		}
	}
	shown := address
	if wanted.Scheme == "tandem" {
		shown = candidates[0]
	}
	return "", "", fmt.Errorf("%s refers to another document, %s, and no neighbour has that path or $id; nothing is fetched from the network", j.Path, shown)
}

// relativePath returns the way from a directory to a file, both given by absolute paths.
func relativePath(dir, name string) (up string) {
	for ; dir != "/" && !strings.HasPrefix(name, dir+"/"); dir = path.Dir(dir) {
		up += "../"
	}
	return up + strings.TrimPrefix(name, dir)
}
