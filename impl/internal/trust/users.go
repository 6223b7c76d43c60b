package trust

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"unicode"
	"unicode/utf8"

	"example.com/tandem/impl/curvekey"
	"example.com/tandem/model/access"
)

// The limits on what a client shows.
const (
	maxTokenBytes = 4096
	maxNameBytes  = 255
)

var errUnknownToken = errors.New("the broker does not know this token")

// Token is a secret. It prints as a placeholder, so that it cannot be logged by
// accident.
type Token string

// Format implements fmt.Formatter.
func (Token) Format(out fmt.State, _ rune) { _, _ = out.Write([]byte("(secret)")) }

// Check refuses a token that cannot cross a handshake or an HTTP header.
func (t Token) Check() error {
	switch {
	case len(t) > maxTokenBytes:
		return fmt.Errorf("the token has %d bytes; the limit is %d", len(t), maxTokenBytes)
	case strings.ContainsFunc(string(t), func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New("a token is one word of printable ASCII, with no spaces or line breaks")
	}
	return nil
}

// Users turns credentials into users' names. It keeps only the tokens' hashes,
// which also makes the time of a look-up useless for guessing.
type Users struct {
	// Anonymous lets in, with the empty name, clients that show no token and no
	// listed certificate.
	Anonymous bool

	logins map[proof]access.Login
	// certified has every user's name, with whether a certificate in that name proves it.
	certified map[string]bool
}

// proof is either the hash of a token or a public CURVE key.
type proof struct {
	token [sha256.Size]byte
	key   curvekey.Key
}

// Number gives each token and key its access.Login.Credential, once all have been added, and returns
// the policy's Credentials. A token that earlier, which may be nil, had for the same user keeps
// its number. The others are numbered at random, which reveals nothing about them.
func (r *Users) Number(earlier *Users) map[string][]uint64 {
	valid := map[string][]uint64{}
	for shown, login := range r.logins {
		login.Credential = rand.Uint64() | 1
		if earlier != nil && earlier.logins[shown].User == login.User {
			login = earlier.logins[shown]
		}
		r.logins[shown], valid[login.User] = login, append(valid[login.User], login.Credential)
	}
	for name, certified := range r.certified {
		if certified {
			valid[name] = []uint64{0}
		}
	}
	if r.Anonymous {
		valid[""] = []uint64{0}
	}
	return valid
}

func (r *Users) credential(token Token) uint64 {
	if r == nil {
		return 0
	}
	return r.logins[proof{token: sha256.Sum256([]byte(token))}].Credential
}

// Add lists a user. One with no tokens is known by a certificate in its name, unless it is given a key.
func (r *Users) Add(name string, tokens ...Token) error {
	if r.certified == nil {
		r.logins, r.certified = map[proof]access.Login{}, map[string]bool{}
	}
	if !isName(name) {
		return fmt.Errorf("%q is not a user's name; use 1 to %d bytes of printable text", name, maxNameBytes)
	}
	if _, listed := r.certified[name]; listed {
		return fmt.Errorf("user %q is listed twice", name)
	}
	r.certified[name] = len(tokens) == 0
	for _, token := range tokens {
		shown := proof{token: sha256.Sum256([]byte(token))}
		switch other, taken := r.logins[shown]; {
		case token == "":
			return fmt.Errorf("user %q has an empty token", name)
		case token.Check() != nil:
			return fmt.Errorf("user %q: %w", name, token.Check())
		case taken && other.User != name:
			return fmt.Errorf("users %q and %q have the same token", other.User, name)
		}
		r.logins[shown] = access.Login{User: name}
	}
	return nil
}

// AddKey lets a listed user's stock sockets log in with a public CURVE key, given in Z85.
func (r *Users) AddKey(name, text string) error {
	key, err := curvekey.Parse(text)
	if err != nil {
		return fmt.Errorf("user %q: %w", name, err)
	}
	if other, taken := r.logins[proof{key: key}]; taken && other.User != name {
		return fmt.Errorf("users %q and %q have the same CURVE key", other.User, name)
	}
	r.logins[proof{key: key}], r.certified[name] = access.Login{User: name}, false
	return nil
}

// Identify names the user behind a token, which may be empty, and a TLS session,
// which may be nil. If there is a token, the certificate is ignored. A nil Users
// ignores tokens, and accepts the name in any verified certificate.
func (r *Users) Identify(token Token, session *tls.ConnectionState) (string, error) {
	certified := certifiedName(session)
	if r == nil {
		return certified, nil
	}
	if token != "" {
		if login, known := r.logins[proof{token: sha256.Sum256([]byte(token))}]; known {
			return login.User, nil
		}
		return "", errUnknownToken
	}
	byCertificate, listed := r.certified[certified]
	switch {
	case byCertificate:
		return certified, nil
	case r.Anonymous:
		return "", nil
	case certified != "" && !listed:
		return "", fmt.Errorf("the broker has no user for the certificate of %+q", certified)
	}
	return "", errors.New("the broker requires a token")
}

// certifiedName returns a verified certificate's common name, or else its first
// DNS name, URI or e-mail address.
func certifiedName(session *tls.ConnectionState) string {
	if session == nil || len(session.VerifiedChains) == 0 {
		return ""
	}
	leaf := session.VerifiedChains[0][0]
	names := append([]string{leaf.Subject.CommonName}, leaf.DNSNames...)
	for _, uri := range leaf.URIs {
		names = append(names, uri.String())
	}
	if name := cmp.Or(append(names, leaf.EmailAddresses...)...); isName(name) {
		return name
	}
	return ""
}

func isName(name string) bool {
	return name != "" && len(name) <= maxNameBytes && utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
}
