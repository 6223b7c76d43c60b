package stomp

import (
	"strings"

	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/rabbit/envelope"
)

const (
	queuePrefix    = "/queue"       // a queue that is made when first named
	existingPrefix = "/amq/queue"   // a queue that somebody else makes
	topicPrefix    = "/topic"       // a key or a pattern on amq.topic
	exchangePrefix = "/exchange"    // an exchange, with a key or a pattern
	tempPrefix     = "/temp-queue"  // in reply-to, a private queue of the sender's
	replyPrefix    = "/reply-queue" // how the receiver of a request sees that queue
)

var prefixes = []string{tempPrefix, exchangePrefix, topicPrefix, queuePrefix, existingPrefix, replyPrefix}

// destination is a destination header in AMQP's terms. A queue has the default exchange, and its name for a key.
type destination struct{ prefix, exchange, key string }

func parseDestination(text string) (destination, error) {
	if !strings.Contains(text, "/") {
		return checkDestination(destination{prefix: queuePrefix, key: unescapeSegment(text)}, text == "", text)
	}
	for _, prefix := range prefixes {
		if rest, found := strings.CutPrefix(text, prefix); found && (rest == "" || rest[0] == '/') {
			return parseSegments(prefix, rest)
		}
	}
	return destination{}, refusef("Unknown destination", "'%.600s' is not a valid destination.\nValid destination types are: %s.\n",
		text, strings.Join(prefixes, ", "))
}

func parseSegments(prefix, rest string) (destination, error) {
	path := strings.TrimPrefix(rest, "/")
	first, second, hasSecond := strings.Cut(path, "/")
	d, malformed := destination{prefix: prefix, key: unescapeSegment(first)}, first == "" || hasSecond
	switch prefix {
	case topicPrefix:
		d.exchange = envelope.TopicExchange
	case exchangePrefix:
		d.exchange, d.key = d.key, unescapeSegment(second)
		malformed = first == "" || strings.Contains(second, "/")
	case replyPrefix:
		// The name is a reply-to as some other client wrote it, so it may have slashes.
		d.key, malformed = unescapeSegment(path), path == ""
	}
	return checkDestination(d, malformed, rest)
}

func checkDestination(d destination, malformed bool, rest string) (destination, error) {
	switch {
	case malformed:
		return d, refusef("Invalid destination", "'%.600s' is not a valid %s destination\n", rest, d.prefix[1:])
	case max(len(d.exchange), len(d.key)) > codec.MaxShortString:
		return d, refusef("Invalid destination", "A name or a key in a destination may have at most %d bytes\n", codec.MaxShortString)
	}
	return d, nil
}

// readDestination returns that of the present SEND or SUBSCRIBE.
func (c *client) readDestination() (destination, error) {
	text, found := c.frame.Lookup("destination")
	if !found {
		return destination{}, refusef("Missing destination", "%q must include a 'destination' header\n", c.frame.Command)
	}
	d, err := parseDestination(text)
	if err == nil && d.prefix == tempPrefix {
		err = refusef("Invalid destination", "'%s' is not a valid destination for '%s'\n", text, c.frame.Command)
	}
	return d, err
}

// formatDestination returns where a message was sent.
func formatDestination(exchange, key string) string {
	switch {
	case exchange == "":
		return queuePrefix + "/" + escapeSegment(key)
	case exchange == envelope.TopicExchange:
		return topicPrefix + "/" + escapeSegment(key)
	case key == "":
		return exchangePrefix + "/" + escapeSegment(exchange)
	}
	return exchangePrefix + "/" + escapeSegment(exchange) + "/" + escapeSegment(key)
}

// formatReplyTo returns a destination that reaches a message's reply-to. AMQP's clients put a queue's name there.
func formatReplyTo(replyTo string) string {
	for _, prefix := range prefixes {
		if prefix != tempPrefix && strings.HasPrefix(replyTo, prefix) {
			return replyTo
		}
	}
	return replyPrefix + "/" + replyTo
}

// unescapeSegment knows only the slash, though escapeSegment escapes more. RabbitMQ does the same,
// so a percent sign in a destination names the same queue on both.
func unescapeSegment(text string) string { return strings.ReplaceAll(text, "%2F", "/") }

func escapeSegment(text string) string {
	const digits = "0123456789ABCDEF"
	special := func(r rune) bool { return r == '/' || r == '%' || r < ' ' || r > 127 }
	if !strings.ContainsFunc(text, special) {
		return text
	}
	var escaped []byte
	for _, b := range []byte(text) {
		if special(rune(b)) {
			escaped = append(escaped, '%', digits[b>>4], digits[b&15])
		} else {
			escaped = append(escaped, b)
		}
	}
	return string(escaped)
}
