package curvekey

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var (
	// property is a certificate's line for a key, which a comment may follow.
	property = regexp.MustCompile(`(?i)^(public|secret)[-_ ]?key\s*[=:]\s*(\S*)`)
	// heading is the line above a key in the output of libzmq's curve_keygen.
	heading = regexp.MustCompile(`(?i)^== curve (public|secret) key ==$`)
)

// The labels that a key can have in a file.
const (
	unlabelled  = ""
	publicLabel = "public"
	secretLabel = "secret"
)

// ReadPublic returns the public key in a certificate, or the only key in a file.
func ReadPublic(text string) (Key, error) {
	keys, err := readKeys(text)
	if secret, found := keys[secretLabel]; found {
		return secret.Public(), nil
	}
	return cmp.Or(keys[publicLabel], keys[unlabelled]), err
}

// ReadSecret returns the secret key in a certificate, or the only key in a file.
func ReadSecret(text string) (Key, error) {
	keys, err := readKeys(text)
	secret := cmp.Or(keys[secretLabel], keys[unlabelled])
	if err == nil && secret == (Key{}) {
		err = errors.New("it has only a public key; the secret one is in the file that ends in .key_secret")
	}
	return secret, err
}

// readKeys returns one key or a pair, by label. It passes over comments and metadata.
func readKeys(text string) (map[string]Key, error) {
	keys, label := map[string]Key{}, unlabelled
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		line = strings.TrimSpace(line)
		if match := heading.FindStringSubmatch(line); match != nil {
			label = strings.ToLower(match[1])
			continue
		}
		if match := property.FindStringSubmatch(line); match != nil {
			label, line = strings.ToLower(match[1]), match[2]
		} else if line == "" {
			continue
		}
		key, err := Parse(line)
		switch earlier, repeated := keys[label]; {
		case err != nil && label == unlabelled:
		case err != nil:
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		case repeated && earlier != key:
			return nil, fmt.Errorf("line %d: this is a second key; give each a file of its own", i+1)
		default:
			keys[label], label = key, unlabelled
		}
	}
	if err := checkKeys(keys, text); err != nil {
		return nil, err
	}
	return keys, nil
}

func checkKeys(keys map[string]Key, text string) error {
	_, bare := keys[unlabelled]
	switch {
	case len(keys) == 0 && len(strings.Fields(text)) == 1:
		_, err := Parse(text)
		return err
	case len(keys) == 0:
		return errors.New(`it has no CURVE key, either alone on a line or as public-key = "..."`)
	case bare && len(keys) > 1:
		return errors.New("it has a key with no label beside a certificate's")
	case len(keys) > 1 && keys[secretLabel].Public() != keys[publicLabel]:
		return errors.New("its public key does not belong to its secret key")
	}
	return nil
}

// Certificates returns the text of a key's two files, in the format that pyzmq and CZMQ load.
func Certificates(secret Key) (publicFile, secretFile string) {
	section := "metadata\ncurve\n    public-key = \"" + secret.Public().Z85() + "\"\n"
	return "# A public CURVE key for ZeroMQ. Give this file to its owner's peers.\n\n" + section,
		"# A secret CURVE key for ZeroMQ. Only its owner may have this file.\n\n" + section + "    secret-key = \"" + secret.Z85() + "\"\n"
}
