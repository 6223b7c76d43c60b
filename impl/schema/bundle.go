package schema

import "strings"

// A schema of several files is stored as one definition, a bundle. Each file follows a line
// with its name, and the first is the schema's own:
//
//	//tandem:file order.proto
//	import "shop/buyer.proto"; ...
//	//tandem:file shop/buyer.proto
//	...
const fileMarker = "//tandem:file "

// file is a part of a definition. One that is not in a bundle has no name.
type file struct{ name, text string }

func isBundle(definition string) bool { return strings.HasPrefix(definition, fileMarker) }

func bundle(files []file) string {
	var out strings.Builder
	for _, f := range files {
		// A file's own line must not be taken for the start of another file.
		text := strings.ReplaceAll("\n"+f.text, "\n"+fileMarker, "\n "+fileMarker)
		out.WriteString(fileMarker + f.name + strings.TrimSuffix(text, "\n") + "\n")
	}
	return out.String()
}

// unbundle returns at least one file.
func unbundle(definition string) (files []file) {
	if !isBundle(definition) {
		return []file{{text: definition}}
	}
	for part := range strings.SplitSeq(definition[len(fileMarker):], "\n"+fileMarker) {
		name, text, _ := strings.Cut(part, "\n")
		files = append(files, file{strings.TrimSpace(name), text})
	}
	return files
}
