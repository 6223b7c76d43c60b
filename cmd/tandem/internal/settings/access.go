package settings

import (
	"os"
	"slices"
	"strings"

	"example.com/tandem/impl/broker"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/yamlfile"
)

// accessSections are the keys of the settings file that say who may do what.
var accessSections = []string{"users", "anonymous", "ports"}

// readAccess returns nil if the file sets no rules.
func (f *settingsFile) readAccess() (*broker.Access, error) {
	if f == nil || !slices.ContainsFunc(accessSections, func(key string) bool { return f.sections[key].Present() }) {
		return nil, nil
	}
	access := &broker.Access{}
	users, named := f.sections["users"], map[string]bool{}
	for _, v := range users.List(maxItems) {
		user := f.readUser(v)
		if named[user.Name] {
			v.Fail("another user is named %q too; to give one user two tokens, list both under token-file", user.Name)
		}
		access.Users, named[user.Name] = append(access.Users, user), true
	}
	if users.Present() && len(access.Users) == 0 {
		users.Fail("is empty, which would let everybody in; add a user, or remove the key")
	}
	if v := f.sections["anonymous"]; v.Present() {
		access.Anonymous = new(readPermissions(v.Fields("publish", "subscribe", "admin", "limits")))
	}
	ports := f.sections["ports"].Fields("xsub", "xpub", "pull", "tap", "http")
	access.XSub = readTopics(ports["xsub"].Fields("publish")["publish"])
	access.XPub = readTopics(ports["xpub"].Fields("subscribe")["subscribe"])
	access.Pull = readTopics(ports["pull"].Fields("publish")["publish"])
	access.Tap = readTopics(ports["tap"].Fields("publish")["publish"])
	access.HTTP = readTopics(ports["http"].Fields("admin")["admin"])
	return access, f.Err()
}

func (f *settingsFile) readUser(v yamlfile.Value) broker.User {
	fields := v.Fields("name", "token-file", "token-env", "curve-key", "curve-key-file", "certificate", "publish", "subscribe", "admin", "limits")
	user := broker.User{
		Name:        strings.TrimSpace(fields["name"].Required("name: pricing").Text("")),
		Permissions: readPermissions(fields),
		CurveKeys:   f.readUserKeys(fields["curve-key"], fields["curve-key-file"]),
	}
	for _, item := range fields["token-file"].List(maxItems) {
		token, err := readToken(f.path(item))
		if err != nil {
			item.Fail("%v", err)
		}
		user.Tokens = append(user.Tokens, token)
	}
	for _, item := range fields["token-env"].List(maxItems) {
		// The name is left out of the message, in case it is the token itself.
		token := strings.TrimSpace(os.Getenv(strings.TrimPrefix(item.Text(""), "$")))
		if token == "" {
			item.Fail("the variable that this names is empty or not set")
		}
		user.Tokens = append(user.Tokens, token)
	}
	certified, ok := parseTruth(fields["certificate"].Word("false"))
	switch proofs := len(user.Tokens) + len(user.CurveKeys); {
	case !ok:
		fields["certificate"].Fail("write true or false; the certificate is the one in this user's name")
	case certified && proofs > 0:
		fields["certificate"].Fail("a user is known by tokens and CURVE keys or by a certificate, not by both")
	case !certified && proofs == 0:
		v.Fail("has no way to log in; add token-file, token-env, curve-key, curve-key-file or certificate: true")
	}
	return user
}

func readPermissions(fields map[string]yamlfile.Value) broker.Permissions {
	return broker.Permissions{
		Publish:   readTopics(fields["publish"]),
		Subscribe: readTopics(fields["subscribe"]),
		Admin:     readTopics(fields["admin"]),
		Limits:    readUserLimits(fields["limits"]),
	}
}

// readTopics reads filters, or {allow: filters, deny: filters}.
func readTopics(v yamlfile.Value) broker.Topics {
	if !v.Peek("allow").Present() && !v.Peek("deny").Present() {
		return broker.Topics{Allow: readFilters(v)}
	}
	fields := v.Fields("allow", "deny")
	return broker.Topics{Allow: readFilters(fields["allow"].Required("allow: true")), Deny: readFilters(fields["deny"])}
}

// readFilters reads true, false, a filter or a list of filters.
func readFilters(v yamlfile.Value) (filters []topic.Filter) {
	items := v.List(maxItems)
	if v.IsNull() {
		v.Fail(`has no value; a filter that begins with # needs quotes, as in "#"`)
	}
	for _, item := range items {
		if !item.IsMapping() && !item.IsQuoted() {
			if all, ok := parseTruth(item.Text("")); ok {
				if all {
					filters = append(filters, broker.AllTopics().Allow...)
				}
				continue
			}
		}
		filters = append(filters, readFilter(item))
	}
	return filters
}

// readFilter reads an MQTT filter, or {DIALECT: pattern}.
func readFilter(v yamlfile.Value) topic.Filter {
	var filter topic.Filter
	if v.IsMapping() {
		fields, found := v.Fields("mqtt", "amqp", "prefix"), 0
		for _, dialect := range []topic.Dialect{topic.MQTT, topic.AMQP, topic.Prefix} {
			if pattern := fields[dialect.String()]; pattern.Present() {
				filter = topic.Filter{Dialect: dialect, Pattern: pattern.Text("")}
				found++
			}
		}
		if found != 1 {
			v.Fail("expected one dialect and its pattern, as in {prefix: prices}")
		}
	} else {
		filter.Pattern = v.Text("")
	}
	if !v.IsMapping() && !v.IsQuoted() && strings.ContainsAny(filter.Pattern, ",;*") {
		// Under deny, such a filter would match no topic and so silently protect nothing.
		v.Fail("%q would be one MQTT filter; write a list as [a, b] and the wildcards as + and #, or put it in quotes", filter.Pattern)
	}
	if err := topic.DefaultLimits().CheckFilter(filter); err != nil {
		v.Fail("%v", err)
	}
	return filter
}
