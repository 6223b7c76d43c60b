package rabbit

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"unicode/utf8"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/rabbit/envelope"
	"example.com/tandem/model/gateway/rabbit/routing"
	"example.com/tandem/model/topic"
)

// DefaultVirtualHost always exists. Its queues are the native ones.
const DefaultVirtualHost = "/"

const (
	// reservedPrefix begins the names that only the broker may give.
	reservedPrefix = "amq."
	// vhostPrefix begins the native names of all that is in another virtual host.
	vhostPrefix = reservedPrefix + "vhost/"
	// generatedPrefix begins the name of a queue that was declared with none.
	generatedPrefix = reservedPrefix + "gen-"
	// replySpace begins the native topics that are for replies.
	replySpace = "$reply/"
)

// NativeName returns the name under which native clients know a queue. A name that would be
// too long ends with a digest.
func NativeName(vhost, name string) string {
	if vhost == DefaultVirtualHost {
		return name
	}
	whole := nativePrefix(vhost) + name
	if len(whole) <= durable.MaxNameBytes {
		return whole
	}
	tail := "~" + digest([]byte(whole))
	return strings.ToValidUTF8(whole[:durable.MaxNameBytes-len(tail)], "") + tail
}

func nativePrefix(vhost string) string {
	return vhostPrefix + strings.ReplaceAll(routing.Escape(vhost), "/", "%2F") + "/"
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}

// newName returns a name that nothing else has.
func (b *Broker) newName(prefix string) string {
	return fmt.Sprintf("%s%016x%06x", prefix, b.env.Random(), b.env.Random()>>40)
}

// checkName refuses a new name that could not be shown or stored as it is.
func (r resource) checkName() error {
	if len(r.name) > codec.MaxShortString || !utf8.ValidString(r.name) {
		return Errorf(codec.PreconditionFailed, "a name must be at most %d bytes of UTF-8, unlike the %s's %q", codec.MaxShortString, r.kind, r.name)
	}
	return nil
}

// RabbitMQ's permissions to configure, write and read are Tandem's to administer, publish and
// subscribe, on the native name of the queue or the exchange, read as a topic.

// permit returns an error unless the resource is in one of the scopes.
func (r resource) permit(grant *access.Grant, scopes ...access.Scope) error {
	name := NativeName(r.vhost, r.name)
	for _, scope := range scopes {
		if scope.Permits(name) {
			return nil
		}
	}
	return Errorf(codec.AccessRefused, "access to %v refused for %s", r, grant.Holder)
}

// permitAny is for a call that changes nothing.
func (r resource) permitAny(grant *access.Grant) error {
	return r.permit(grant, grant.Admin, grant.Publish, grant.Subscribe)
}

// isNativeSpace reports whether the resource is the exchange whose keys are native topics.
func (r resource) isNativeSpace() bool {
	return r.kind == exchangeKind && r.name == envelope.TopicExchange && r.vhost == DefaultVirtualHost
}

// nativeFilter returns a filter that matches every native topic whose key matches a pattern.
// It returns false if there are no such topics.
func nativeFilter(pattern string) (topic.Filter, bool) {
	levels := strings.Split(envelope.Swap(pattern), "/")
	for i, level := range levels {
		switch {
		case level == "#":
			return topic.Filter{Pattern: strings.Join(levels[:i+1], "/")}, true
		case level == "*":
			levels[i] = "+"
		case level != "" && (topic.Limits{}).CheckTopic(level) != nil:
			return topic.Filter{}, false
		}
	}
	return topic.Filter{Pattern: strings.Join(levels, "/")}, pattern != ""
}
