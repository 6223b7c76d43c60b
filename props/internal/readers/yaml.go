package readers

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"

	"example.com/tandem/model/yamlfile"
)

// sample is what a file of a small made-up format says.
type sample struct {
	Name, Mode string
	Quoted     bool
	Hosts      []string
	Labels     map[string]string
	Size, Rate string
}

var sampleFormat = yamlfile.Format{
	MaxBytes: 1000, TooLarge: "split it", Empty: "begin with a name",
	Hints: map[string]yamlfile.Hint{"token": yamlfile.SecretHint, "servers": {Key: "hosts"}, "bytes": {Key: "max-size", Text: "sizes have units"}},
}

// readSample reads the format as the real ones are read.
func readSample(data []byte) (s sample, err error) {
	top, err := sampleFormat.Read("f.yaml", data)
	if err != nil {
		return s, err
	}
	top.CheckVersion(2)
	fields := top.Fields("version", "name", "mode", "hosts", "labels", "limits", "defaults")
	s.Name, s.Quoted = fields["name"].Required("name: x").Text(""), fields["name"].IsQuoted()
	s.Mode, s.Labels = fields["mode"].Choice("routing", "direct"), fields["labels"].Pairs()
	for _, host := range fields["hosts"].List(3) {
		s.Hosts = append(s.Hosts, host.Text(""))
	}
	limits := fields["limits"].Fields("max-size", "rate", "a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k")
	s.Size, s.Rate = limits["max-size"].Text("none"), limits["rate"].Word("none")
	return s, top.Err()
}

// entry is the lines that write one key, in one of YAML's styles.
type entry struct {
	key, text string
}

func (t *trial) sample() (s sample, entries []entry) {
	s = sample{Name: pick(t, "Desk", "café", "null"), Mode: "routing", Quoted: t.OneIn(2), Size: "none", Rate: "none"}
	add := func(key, format string, args ...any) {
		entries = append(entries, entry{key, t.anyCase(key) + ":" + fmt.Sprintf(format, args...)})
	}
	add("name", " %[1]s%[2]s%[1]s", map[bool]string{true: pick(t, `"`, `'`)}[s.Quoted], s.Name)
	if t.OneIn(2) {
		add("version", " %s", pick(t, "1", "2", "2.0"))
	}
	if t.OneIn(2) {
		s.Mode = pick(t, "routing", "direct")
		add("mode", " %s", t.anyCase(s.Mode))
	}
	s.Hosts = slices.Clone([]string{"x", "y", "z"}[:t.Dice(4)])
	switch {
	case len(s.Hosts) == 0:
		s.Hosts = nil
		add("hosts", "%s", pick(t, "", " []"))
	case len(s.Hosts) == 1 && t.OneIn(2):
		add("hosts", " x")
	case t.OneIn(2):
		add("hosts", " [%s]", strings.Join(s.Hosts, ", "))
	default:
		add("hosts", "\n  - %s", strings.Join(s.Hosts, "\n  - "))
	}
	if t.OneIn(2) {
		s.Labels = map[string]string{"Region": "EU", "region": "us"}
		add("labels", "%s", pick(t, " {Region: EU, region: us}", "\n  Region: EU\n  region: us"))
	} else {
		add("labels", "")
	}
	if t.OneIn(4) {
		add("limits", "")
		return s, entries
	}
	s.Size, s.Rate = "1KiB", "5hz"
	entries = append(entries, entry{"limits", pick(t,
		"limits: {max-size: 1KiB, rate: 5Hz}",
		"defaults: &d {max-size: 1KiB, rate: 5Hz}\nlimits: *d",
		"defaults: &d {max-size: 1KiB, rate: 1/s}\nlimits:\n  <<: *d\n  Rate: 5Hz")})
	return s, entries
}

// mistake is an entry that is wrong. The error must name the line, counted from the
// entry's first, and the key, and must give the advice.
type mistake struct {
	entry
	line          int
	where, advice string
}

var mistakes = []mistake{
	{entry{"version", "version: 3"}, 0, "version", "newer tandem"},
	{entry{"version", "Version: 0"}, 0, "version", "not a version"},
	{entry{"version", "version: one"}, 0, "version", "not a version"},
	{entry{"name", "name: [a]"}, 0, "name", "single value"},
	{entry{"name", "name: #"}, 0, "name", "needs quotes"},
	{entry{"name", "name: a\nNAME: b"}, 1, "name", "also set on line"},
	{entry{"mode", "mode: direkt"}, 0, "mode", `did you mean "direct"`},
	{entry{"mode", "mode: dirxxx"}, 0, "mode", "use one of: routing, direct"},
	{entry{"hosts", "hosts: [a, b, c, d]"}, 0, "hosts", "the limit is 3"},
	{entry{"hosts", "hosts:\n  - a\n  - [b]"}, 2, "hosts[2]", "single value"},
	{entry{"hosts", "hsots: a"}, 0, "", `did you mean "hosts"`},
	{entry{"hosts", "servers: a"}, 0, "", `did you mean "hosts"`},
	{entry{"hosts", "token: a"}, 0, "", "secrets do not go"},
	{entry{"hosts", "bytes: 1"}, 0, "", "use one of: version"},
	{entry{"labels", "labels: [a]"}, 0, "labels", "keys and values"},
	{entry{"labels", "labels:\n  a: b\n  a: c"}, 2, "labels.a", "set twice"},
	{entry{"limits", "limits: 5"}, 0, "limits", "such as {max-size: ...}"},
	{entry{"limits", "limits: {bytes: 1}"}, 0, "limits", "sizes have units"},
	{entry{"limits", "limits: {__max_size: 1}"}, 0, "limits", `did you mean "max-size"`},
	{entry{"limits", "limits: {rate:5}"}, 0, "limits", "space after the colon"},
	{entry{"limits", "limits: {rate: 1,000}"}, 0, "limits", "a comma starts a new key"},
	{entry{"limits", "limits: {rate: 0,9}"}, 0, "limits", "a comma starts a new key"},
	{entry{"limits", "limits: {z: 1}"}, 0, "limits", "i, j, ..."},
	{entry{"limits", "limits: {\"\": 1}"}, 0, "limits", "use one of"},
	{entry{"limits", "limits: &self\n  <<: *self"}, 1, "", "inside its own anchor"},
	{entry{"limits", "limits: " + nestedAliases(7)}, 0, "", "the aliases up to here"},
	{entry{"limits", "limits:\n  rate: {}"}, 1, "limits.rate", "single value"},
	{entry{"limits", "limits:\n\trate: 1"}, 1, "", "not tabs"},
	{entry{"mode", "mode: @x"}, 0, "", "begins with a symbol"},
	{entry{"mode", "mode: a: b"}, 0, "", "check the indentation"},
}

// nestedAliases returns a list that stands for more than ten to the given power of values.
func nestedAliases(power int) string {
	text := "[&0 x"
	for i := range power {
		text += fmt.Sprintf(", &%d [%s]", i+1, strings.Repeat(fmt.Sprintf("*%d,", i), 10))
	}
	return text + "]"
}

// wholeFileMistakes is files, each with how its error must begin and end.
var wholeFileMistakes = [][3]string{
	{"", "f.yaml: the file is empty", "begin with a name"},
	{"# nothing\n---\n", "f.yaml: the file is empty", "begin with a name"},
	{"name: a\n---\nname: b\n", "f.yaml:3: a second document", "each file"},
	{"mode: direct\n", "f.yaml:1: name: is missing", "as in name: x"},
	{"```yaml\nname: a\n```\n", "f.yaml:1: not valid YAML (found", "copied from"},
	{"just words", "f.yaml:1: expected keys", "each colon"},
	{"name: a\n" + strings.Repeat("#", 993), "f.yaml: the file is larger", "split it"},
}

func tryYAML(t *trial) {
	want, entries := t.sample()
	t.random.Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
	var planted mistake
	if t.OneIn(2) {
		planted = pick(t, mistakes...)
		entries = slices.DeleteFunc(entries, func(e entry) bool { return e.key == planted.key })
		entries = slices.Insert(entries, t.Dice(len(entries)+1), planted.entry)
	}
	text, line := pick(t, "", "# A comment.\n", "---\n", "---\n---\n"), 0
	for _, e := range entries {
		if e == planted.entry {
			line = 1 + strings.Count(text, "\n") + planted.line
		}
		text += e.text + "\n"
	}
	got, err := readSample(t.asSaved(text))
	if found, ok := errors.AsType[*yamlfile.Error](err); line > 0 {
		t.refused(err, planted.advice, text)
		t.require(ok && found.Line == line && found.Key == planted.where, "the mistake in %q is at line %d and key %q, but the error is %v", text, line, planted.where, err)
	} else {
		t.require(err == nil, "%q is refused: %v", text, err)
		t.equal(got, want, "what is read from %q", text)
	}

	file := pick(t, wholeFileMistakes...)
	_, err = readSample([]byte(file[0]))
	t.require(err != nil && strings.HasPrefix(err.Error(), file[1]) && strings.HasSuffix(err.Error(), file[2]), "%.50q gives the error %v", file[0], err)
	if len(file[0]) > sampleFormat.MaxBytes {
		_, err = readSample([]byte(file[0][:sampleFormat.MaxBytes]))
		t.require(err == nil, "a file of just the largest size gives the error %v", err)
	}
}

// asSaved returns a text as some editor or web page would leave it.
func (t *trial) asSaved(text string) []byte {
	switch t.Dice(8) {
	case 0:
		return []byte("\ufeff" + text)
	case 1:
		return []byte(strings.ReplaceAll(text, "\n", "\r\n"))
	case 2:
		return []byte(strings.ReplaceAll(text, "é", "\xe9"))
	case 3:
		return []byte(strings.NewReplacer(": ", ":\u00a0", "\n  ", "\n\u00a0\u00a0").Replace(text))
	case 4:
		var data []byte
		for _, code := range utf16.Encode([]rune("\ufeff" + text)) {
			data = append(data, byte(code), byte(code>>8))
		}
		return data
	default:
		return []byte(text)
	}
}
