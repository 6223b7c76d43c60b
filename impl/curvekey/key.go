// Package curvekey reads and writes the keys of ZeroMQ's CURVE mechanism: as Z85 text
// (RFC 32), and in the certificate files of pyzmq and CZMQ. No error repeats a key.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package curvekey

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"golang.org/x/crypto/curve25519"
)

// Key is a public or a secret Curve25519 key.
type Key [32]byte

// Z85 writes each four bytes as five digits in base 85, the most significant first.
const (
	digits      = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
	base        = uint64(len(digits))
	groupBytes  = 4
	groupDigits = 5
)

// TextLength is the number of characters in a key.
const TextLength = len(Key{}) / groupBytes * groupDigits

// NewSecret returns a random secret key.
func NewSecret() (secret Key) {
	_, _ = rand.Read(secret[:]) // It never fails.
	return secret
}

// Public returns the public key that belongs to a secret one.
func (k Key) Public() (public Key) {
	curve25519.ScalarBaseMult((*[32]byte)(&public), (*[32]byte)(&k))
	return public
}

// Z85 returns the key as text. It is not String, so that no secret is printed by accident.
func (k Key) Z85() string {
	var text [TextLength]byte
	for group := range TextLength / groupDigits {
		value := uint64(binary.BigEndian.Uint32(k[group*groupBytes:]))
		for i := groupDigits - 1; i >= 0; i-- {
			text[group*groupDigits+i], value = digits[value%base], value/base
		}
	}
	return string(text[:])
}

// Parse reads a key in Z85. Spaces and quotes around it, which Z85 never uses, are
// ignored, as is the b with which Python prints bytes.
func Parse(text string) (key Key, err error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "b'") || strings.HasPrefix(text, `b"`) {
		text = text[1:]
	}
	text = strings.Trim(text, `"'“”‘’`)
	if length := utf8.RuneCountInString(text); length != TextLength {
		return key, fmt.Errorf("a CURVE key is %d characters of Z85, and this has %d", TextLength, length)
	}
	if at := strings.IndexFunc(text, func(r rune) bool { return !strings.ContainsRune(digits, r) }); at >= 0 {
		return key, fmt.Errorf("character %d of the CURVE key is not one of Z85's", at+1)
	}
	for group := range TextLength / groupDigits {
		var value uint64
		for _, digit := range text[group*groupDigits:][:groupDigits] {
			value = value*base + uint64(strings.IndexRune(digits, digit))
		}
		if value > math.MaxUint32 {
			return Key{}, fmt.Errorf("characters %d to %d of the CURVE key are not valid Z85", group*groupDigits+1, (group+1)*groupDigits)
		}
		binary.BigEndian.PutUint32(key[group*groupBytes:], uint32(value))
	}
	if key == (Key{}) {
		return key, errors.New("the CURVE key is all zeros")
	}
	return key, nil
}
