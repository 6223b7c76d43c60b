package console

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"example.com/tandem/impl/client"
)

// contentPolicy lets the page load only its own files, and lets no other page frame it. Trusted
// types make the browser refuse every way of turning a string into markup or script.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

func setSafetyHeaders(header http.Header) {
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
}

// guard keeps a page from another site from using the API through an operator's browser. A token
// is never sent by itself, but a client certificate is, and a broker with no users asks for nothing.
type guard struct {
	origins *http.CrossOriginProtection
	hosts   []string
}

func newGuard(hosts []string) *guard {
	g := &guard{origins: http.NewCrossOriginProtection()}
	for _, host := range hosts {
		g.hosts = append(g.hosts, hostName(host))
	}
	return g
}

func hostName(hostAndPort string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostAndPort}).Hostname()), ".")
}

// checkOrigin judges every request as if it were a POST, since even a GET makes the broker work.
func (g *guard) checkOrigin(r *http.Request) error {
	asPost := *r
	asPost.Method = http.MethodPost
	if g.origins.Check(&asPost) != nil {
		return fmt.Errorf("%w: the request comes from another site's page", client.ErrDenied)
	}
	return nil
}

// checkHost refuses a name that the operator has not vouched for. Another site can point its own
// name at the broker's address, and the browser then takes the two for one origin. With TLS the
// certificate would not match that name.
func (g *guard) checkHost(r *http.Request) error {
	name := hostName(r.Host)
	if _, err := netip.ParseAddr(name); err == nil || r.TLS != nil || name == "localhost" || slices.Contains(g.hosts, name) {
		return nil
	}
	return fmt.Errorf("%w: the console does not answer to the name %.80q without a token; use the broker's IP address, or start it with --http-host and that name",
		client.ErrDenied, name)
}
