package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"time"
)

//go:embed page
var page embed.FS

// contentTypes is given here because the system's own table may lack or misname them.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml",
}

// servePage adds a route for each of the page's files. They hold no data, so they need no login.
func servePage(routes *http.ServeMux) {
	files, _ := page.ReadDir("page") // Embedded files are always there.
	for _, file := range files {
		content, _ := page.ReadFile("page/" + file.Name())
		pattern := "GET /console/" + file.Name()
		if file.Name() == "index.html" {
			pattern = "GET /{$}"
		}
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", contentTypes[path.Ext(file.Name())])
			w.Header().Set("Cache-Control", "no-cache") // An upgrade must not leave a browser with files of two versions.
			w.Header().Set("ETag", fmt.Sprintf(`"%.8x"`, sha256.Sum256(content)))
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
		})
	}
}
