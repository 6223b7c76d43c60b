package settings

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/tandem/cmd/tandem/internal/localfile"
	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/curvekey"
	"example.com/tandem/model/yamlfile"
)

// TapPlaceholder stands, in a flag's usage, for a file that may be meant for just one tap.
const TapPlaceholder = "[address=]file"

const maxKeyFileBytes = 64 << 10

// configureStock reads the files that the stock ports and the taps log in with.
func (b *Broker) configureStock(stock *broker.Stock) (err error) {
	if b.CurveKeyFile != "" {
		stock.CurveKey, err = readKey(b.CurveKeyFile, curvekey.ReadSecret)
		if err != nil {
			return err
		}
	}
	for i, text := range slices.Concat(b.TapKeyFiles, b.TapPasswordFiles) {
		var login broker.TapLogin
		tap, path := splitTapFile(text)
		if i < len(b.TapKeyFiles) {
			login.ServerKey, err = readKey(path, curvekey.ReadPublic)
		} else {
			login.Name, login.Password, err = readPassword(path)
		}
		switch _, repeated := stock.TapLogins[tap]; {
		case err != nil:
			return err
		case repeated:
			return fmt.Errorf("%q is a second login for the same tap; write ADDRESS=FILE to say which tap each is for", text)
		case stock.TapLogins == nil:
			stock.TapLogins = map[string]broker.TapLogin{}
		}
		stock.TapLogins[tap] = login
	}
	return nil
}

// splitTapFile splits ADDRESS=FILE. Every address has a colon, so most paths may have an = of their own.
func splitTapFile(text string) (tap, path string) {
	if tap, path, found := strings.Cut(text, "="); found && strings.Contains(tap, ":") {
		return strings.TrimSpace(tap), strings.TrimSpace(path)
	}
	return "", text
}

// readKey returns, in Z85, the key that pick finds in a file.
func readKey(path string, pick func(text string) (curvekey.Key, error)) (string, error) {
	text, err := localfile.ReadText(path, maxKeyFileBytes)
	if errors.Is(err, os.ErrNotExist) && endsInKey(path) {
		return "", errors.New("reading a CURVE key: there is no such file, and its name looks like a key itself; put the key in a file")
	} else if err != nil {
		return "", fmt.Errorf("reading a CURVE key: %w", err)
	}
	key, err := pick(string(text))
	if err != nil {
		return "", fmt.Errorf("reading a CURVE key: %s: %w", path, err)
	}
	return key.Z85(), nil
}

// endsInKey reports whether a path may be a secret that was given in place of its file, and so must not be printed.
func endsInKey(path string) bool {
	end := path[max(0, len(path)-curvekey.TextLength):]
	_, err := curvekey.Parse(end)
	return err == nil && strings.ContainsAny(end, ":+=^!*?&<>()[]{}@%$#")
}

// readPassword reads one NAME=PASSWORD, as in the password files of CZMQ.
func readPassword(path string) (name, password string, err error) {
	text, err := localfile.ReadText(path, maxTokenFileBytes)
	if err != nil {
		return "", "", fmt.Errorf("reading a password: %w", err)
	}
	lines := slices.DeleteFunc(strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' }), func(line string) bool {
		line = strings.TrimSpace(line)
		return line == "" || line[0] == '#'
	})
	if len(lines) == 1 {
		name, password, _ = strings.Cut(lines[0], "=")
		name, password = strings.TrimSpace(name), strings.TrimSpace(password)
	}
	if name == "" || password == "" {
		return "", "", fmt.Errorf("%s must hold one line, NAME=PASSWORD", path)
	}
	return name, password, nil
}

// readUserKeys reads a user's public keys, from the settings themselves and from files.
func (f *settingsFile) readUserKeys(written, files yamlfile.Value) (keys []string) {
	for _, item := range written.List(maxItems) {
		key, err := curvekey.Parse(item.Text(""))
		if err != nil && !item.IsQuoted() {
			item.Fail("%v; a key needs quotes, and a file goes under curve-key-file", err)
		} else if err != nil {
			item.Fail("%v", err)
		}
		keys = append(keys, key.Z85())
	}
	for _, item := range files.List(maxItems) {
		for _, path := range keyFilesAt(f.path(item)) {
			key, err := readKey(path, curvekey.ReadPublic)
			if err != nil {
				item.Fail("%v", err)
			}
			keys = append(keys, key)
		}
	}
	return keys
}

// keyFilesAt returns a folder's public certificates, as pyzmq's authenticator finds them, or else the path itself.
func keyFilesAt(path string) (paths []string) {
	entries, err := os.ReadDir(path)
	if err != nil {
		return []string{path}
	}
	for _, entry := range entries {
		if name := entry.Name(); filepath.Ext(name) == ".key" && name[0] != '.' {
			paths = append(paths, filepath.Join(path, name))
		}
	}
	return paths
}
