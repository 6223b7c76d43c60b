package curvekey

import (
	"encoding/hex"
	"strings"
	"testing"

	"example.com/tandem/impl/fuzztest"
)

// This pair is the test vector of zmq_curve(7).
const (
	publicText = "rq:rM>}U?@Lns47E1%kR.o@n%FcmmsL/@{H8]yf7"
	secretText = "JTKVSB%%)wK0E.X)V>+}o?pNmC{O&4W4b!Ni{Lh6"
)

func TestKeysAgreeWithLibzmqs(t *testing.T) {
	secret, err := Parse(secretText)
	if want := "8e0bdd697628b91d8f245587ee95c5b04d48963f79259877b49cd9063aead3b7"; err != nil || hex.EncodeToString(secret[:]) != want {
		t.Errorf("got %x and %v", secret, err)
	}
	if secret.Z85() != secretText || secret.Public().Z85() != publicText {
		t.Errorf("got %s and %s", secret.Z85(), secret.Public().Z85())
	}
}

const certificate = "#   ****  Generated on 2026-01-05 by pyzmq  ****\n\nmetadata\n    owner = desk\ncurve\n" +
	`    public-key = "` + publicText + "\"\n" + `    secret-key = "` + secretText + "\"\n"

func TestEveryUsualFormOfAFileGivesTheSameKey(t *testing.T) {
	secret, _ := Parse(secretText)
	_, own := Certificates(secret)
	for _, text := range []string{
		own, certificate, strings.ReplaceAll(certificate, "\n", "\r\n"), strings.ReplaceAll(certificate, "\n", "\r"),
		strings.ReplaceAll(certificate, `"`, "'"), strings.ReplaceAll(certificate, `"`, ""), strings.ReplaceAll(certificate, "\"\n", "\" # a note\n"),
		"Some words.\n\n== CURVE PUBLIC KEY ==\n" + publicText + "\n\n== CURVE SECRET KEY ==\n" + secretText,
		secretText, " " + secretText + "\r\n\r\n", "b'" + secretText + "'\n", "“" + secretText + "”", "SECRET_KEY: " + secretText,
		strings.Repeat("#", TextLength) + "\n" + secretText,
	} {
		if got, err := ReadSecret(text); err != nil || got != secret {
			t.Errorf("%q: got %s and %v", text, got.Z85(), err)
		}
	}
	public, _ := Certificates(secret)
	for _, text := range []string{public, certificate, publicText} {
		if got, err := ReadPublic(text); err != nil || got != secret.Public() {
			t.Errorf("%q: got %s and %v", text, got.Z85(), err)
		}
	}
}

func TestABadFileGetsItsCauseAndNoKeyIsRepeated(t *testing.T) {
	for text, want := range map[string]string{
		"":                               "has no CURVE key",
		secretText[:39]:                  "this has 39",
		secretText[:39] + "_":            "character 40",
		secretText[:39] + "é":            "character 40",
		"#####" + secretText[5:]:         "characters 1 to 5",
		strings.Repeat("0", 40):          "all zeros",
		"public-key = " + publicText:     "only a public key",
		publicText + "\n" + secretText:   "line 2: this is a second key",
		certificate + secretText:         "no label",
		certificate[:len(certificate)-9]: "line 7: a CURVE key is 40 characters",
		strings.Replace(certificate, publicText, secretText, 1): "does not belong",
	} {
		if _, err := ReadSecret(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secretText[5:15]) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzKeyFile(f *testing.F) {
	fuzztest.Bytes(f, func(t *testing.T, input []byte) {
		_, _ = ReadPublic(string(input))
		if key, err := ReadSecret(string(input)); err == nil && !strings.Contains(string(input), key.Z85()) {
			t.Errorf("read the key %s, which is not in the file", key.Z85())
		}
	}, []byte(certificate), []byte(secretText), []byte("== CURVE SECRET KEY ==\n"+secretText))
}
