package pubsub

import (
	"encoding/base64"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/pubsub/api"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/topic"
)

// The collections of a project.
const (
	topics        = "topics"
	subscriptions = "subscriptions"
	snapshots     = "snapshots"
	schemas       = "schemas"
)

const (
	minIDBytes, maxIDBytes = 3, 255
	maxProjectBytes        = 128
	maxLabels              = 64
	maxLabelLength         = 63

	defaultPageSize, maxPageSize = 100, 1000
	// maxPageBytes ends a page early, within what clients accept by default.
	maxPageBytes = 2 << 20

	day = 24 * time.Hour
	// minRetention and maxRetention are those of topics and of subscriptions.
	minRetention, maxRetention = 10 * time.Minute, 31 * day
)

// checkName returns why name is not that of a resource in a collection or, with none, of a project.
// A schema's name may end with a revision.
func checkName(collection, name string) error {
	parts := strings.SplitN(name, "/", 5)
	valid := len(parts) > 1 && parts[0] == "projects" && parts[1] != "" && len(parts[1]) <= maxProjectBytes && madeOf(parts[1], "-_.:~")
	switch {
	case collection == "" && (!valid || len(parts) != 2):
		return invalid("Invalid project name given: (name=%.300q). It must be projects/PROJECT.", name)
	case collection == "":
		return nil
	case !valid || len(parts) != 4 || parts[2] != collection:
		return invalid("Invalid resource name given (name=%.300q). It must be projects/PROJECT/%s/ID.", name, collection)
	}
	id := parts[3]
	if collection == schemas {
		id, _, _ = strings.Cut(id, "@")
	}
	if len(id) < minIDBytes || len(id) > maxIDBytes || !madeOf(id, "-_.~+%") || !unicode.IsLetter(rune(id[0])) || strings.HasPrefix(id, "goog") {
		return invalid(`Invalid resource name given (name=%.300q). An ID has %d to %d letters, digits and "-_.~+%%", and begins with a letter, but not with "goog".`,
			name, minIDBytes, maxIDBytes)
	}
	return nil
}

// madeOf reports whether a text has only ASCII letters, digits and some signs.
func madeOf(text, signs string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		return r >= utf8.RuneSelf || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(signs, r)
	})
}

func lastPart(name string) string { return name[strings.LastIndexByte(name, '/')+1:] }

// projectOf returns "projects/PROJECT" from a valid name.
func projectOf(name string) string { return strings.Join(strings.SplitN(name, "/", 3)[:2], "/") }

// nativeTopic returns a topic's name in Tandem, where a plus sign is a wildcard. It becomes a
// space, which Google's names do not have.
func nativeTopic(name string) string { return strings.ReplaceAll(name, "+", " ") }

func googleTopic(native string) string { return strings.ReplaceAll(native, " ", "+") }

// nativeName returns the name of a subscription's queue, or of a schema. One that is too long ends with a hash.
func nativeName(name string) string {
	if len(name) <= durable.MaxNameBytes {
		return name
	}
	hash := fnv.New128a()
	_, _ = hash.Write([]byte(name)) // A hash cannot fail.
	suffix := fmt.Sprintf("=%x", hash.Sum(nil))
	return name[:durable.MaxNameBytes-len(suffix)] + suffix
}

// right returns why a grant lacks some permission on a topic, or nil.
type right func(grant access.Grant, topicName string) error

func mayAdminister(grant access.Grant, topicName string) error {
	return grant.CheckAdmin(topic.Filter{Pattern: nativeTopic(topicName)})
}

func mayRead(grant access.Grant, topicName string) error {
	return grant.CheckRead(topic.Filter{Pattern: nativeTopic(topicName)})
}

func mayPublish(grant access.Grant, topicName string) error {
	return grant.CheckPublish(nativeTopic(topicName))
}

// mayInspect is the right to a topic's subscriptions and snapshots.
func mayInspect(grant access.Grant, topicName string) error {
	if mayAdminister(grant, topicName) == nil {
		return nil
	}
	return mayRead(grant, topicName)
}

// maySee is any right at all.
func maySee(grant access.Grant, topicName string) error {
	if mayPublish(grant, topicName) == nil {
		return nil
	}
	return mayInspect(grant, topicName)
}

func checkLabels(labels map[string]string) error {
	if len(labels) > maxLabels {
		return invalid("There are %d labels; the most is %d.", len(labels), maxLabels)
	}
	isLetter := func(r rune) bool { return unicode.IsLower(r) || unicode.Is(unicode.Lo, r) }
	valid := func(text string) bool {
		return utf8.RuneCountInString(text) <= maxLabelLength &&
			!strings.ContainsFunc(text, func(r rune) bool { return !isLetter(r) && !unicode.IsNumber(r) && r != '-' && r != '_' })
	}
	for _, key := range ordered.SortedKeys(labels) {
		if first, _ := utf8.DecodeRuneInString(key); !isLetter(first) || !valid(key) || !valid(labels[key]) {
			return invalid("The label %.80q is invalid. A key or a value has at most %d lower-case letters, digits, hyphens and underscores, and a key begins with a letter.",
				key, maxLabelLength)
		}
	}
	return nil
}

func checkRange(field string, value, least, most time.Duration) error {
	if value < least || value > most {
		return invalid("The value for %s is %v; it must be from %v to %v.", field, value, least, most)
	}
	return nil
}

// page goes through sorted keys from where the call's token says. The function adds a key's
// resource to the answer and returns about its size, or returns zero to leave it out.
func (j *job) page(call *api.Call, keys []string, add func(key string) (size int)) error {
	// A token is the list's name and then the next key, so it is good for no other list and survives any change.
	list := fmt.Sprintf("%d %s ", call.Method, call.Name)
	token, err := base64.RawURLEncoding.DecodeString(call.PageToken)
	from, ours := strings.CutPrefix(string(token), list)
	switch {
	case call.PageToken != "" && (err != nil || !ours):
		return invalid("The page_token is not one that this list gave.")
	case call.PageSize < 0:
		return invalid("The page_size cannot be negative.")
	}
	room, bytes := min(call.PageSize, maxPageSize), 0
	if room == 0 {
		room = defaultPageSize
	}
	first, _ := slices.BinarySearch(keys, from)
	for _, key := range keys[first:] {
		before := j.answer
		size := add(key)
		if size == 0 {
			continue
		}
		if room == 0 || bytes >= maxPageBytes { // Only a page that is followed by something has a token.
			j.answer = before
			j.answer.NextPageToken = base64.RawURLEncoding.EncodeToString([]byte(list + key))
			break
		}
		room, bytes = room-1, bytes+size
	}
	return nil
}

// keysIn returns a project's keys, in order.
func keysIn[V any](project string, all map[string]V) []string {
	return slices.DeleteFunc(ordered.SortedKeys(all), func(key string) bool { return !strings.HasPrefix(key, project+"/") })
}
