package pubsub

import (
	"cmp"
	"errors"
	"strings"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/pubsub/api"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

func nativeSchema(name string, s *api.Schema) (durable.Schema, error) {
	native := durable.Schema{Name: name, Definition: s.Definition}
	switch s.Type {
	case api.Avro:
		native.Type = durable.Avro
	case api.ProtocolBuffer:
		native.Type = durable.Protobuf
	default:
		return native, invalid("A schema's type must be AVRO or PROTOCOL_BUFFER.")
	}
	if s.Definition == "" || len(s.Definition) > durable.MaxSchemaBytes {
		return native, invalid("A schema's definition must have from 1 to %d bytes.", durable.MaxSchemaBytes)
	}
	return native, nil
}

func checkEncoding(encoding api.Encoding) error {
	if encoding != api.JSON && encoding != api.Binary {
		return invalid("The encoding must be JSON or BINARY.")
	}
	return nil
}

// blame words an error of the checker's as the caller's fault, unless it is the broker's.
func blame(what string, err error) error {
	if errors.Is(err, message.ErrInvalid) || errors.Is(err, message.ErrLimit) || errors.Is(err, durable.ErrSchema) {
		return invalid("%s: %s.", what, asText(err.Error()))
	}
	return err
}

// check adds a step that compiles a schema, and gives judge the verdict on each message, if there are any.
func (j *job) check(schema *api.Schema, encoding api.Encoding, messages []*api.Message, judge func(*api.Message, error)) {
	j.then(func() error {
		native, err := nativeSchema(cmp.Or(nativeSchemaName(schema), "given"), schema)
		if err != nil {
			return err
		}
		var headers []byte
		if encoding == api.JSON {
			headers = wire.AppendHeaders(nil, &message.Message{ContentType: "application/json"})
		}
		request := &durable.Manage{Operation: durable.CheckPayloads, Schema: native}
		for _, m := range messages {
			request.Payloads = append(request.Payloads, wire.Record{Headers: headers, Payload: m.Data})
		}
		resume := j.await()
		j.queues().Manage(request, func(answer *durable.Managed, err error) {
			for i := 0; err == nil && i < len(messages); i++ {
				judge(messages[i], blame("Invalid data in message: Message failed schema validation", answer.Misfits[i]))
			}
			resume(blame("Invalid schema definition", err))
		})
		return nil
	})
}

func (j *job) validateSchema(call *api.Call) error {
	j.check(&api.Schema{Type: call.Schema.Type, Definition: call.Schema.Definition}, "", nil, nil)
	return j.mayUseSchemas()
}

func (j *job) validateMessage(call *api.Call) error {
	if len(call.Messages) != 1 {
		return invalid("The request needs a message.")
	}
	schema := &api.Schema{Type: call.Schema.Type, Definition: call.Schema.Definition}
	if call.Other != "" {
		r, err := j.revision(call.Other, j.maySeeSchema)
		if err != nil {
			return err
		}
		schema = &r.Schema
	} else if err := j.validateSchema(call); err != nil {
		return err
	}
	var misfit error
	j.check(schema, call.Encoding, []*api.Message{&call.Messages[0]}, func(_ *api.Message, err error) { misfit = err })
	j.then(func() error { return misfit })
	return checkEncoding(call.Encoding)
}

// allowedRevisions returns those in a topic's range, oldest first. It is nil if the range is not valid.
func (g *Gateway) allowedRevisions(settings *api.SchemaSettings) []*revision {
	revisions := g.schemas[settings.Name]
	first, last := 0, len(revisions)-1
	if settings.FirstRevision != "" {
		first = indexOf(revisions, settings.FirstRevision)
	}
	if settings.LastRevision != "" {
		last = indexOf(revisions, settings.LastRevision)
	}
	if first < 0 || first > last {
		return nil
	}
	return revisions[first : last+1]
}

func (j *job) checkSchemaSettings(settings *api.SchemaSettings) error {
	if _, err := j.revision(settings.Name, j.maySeeSchema); err != nil {
		return err
	}
	if j.allowedRevisions(settings) == nil {
		return invalid("The schema_settings must name a schema without @, and a first and a last revision that exist, in that order.")
	}
	return checkEncoding(settings.Encoding)
}

// checkAgainstSchema adds the steps that try a topic's revisions, newest first, until each
// message has fitted one. That revision is then named in the message's attributes.
func (j *job) checkAgainstSchema(settings *api.SchemaSettings, messages []api.Message) error {
	revisions := j.allowedRevisions(settings)
	if revisions == nil {
		return api.Errorf(api.FailedPrecondition, "The topic's schema has been deleted.")
	}
	var unfitted []*api.Message
	for i := range messages {
		unfitted = append(unfitted, &messages[i])
	}
	var firstMisfit error
	for i := range revisions {
		r := revisions[len(revisions)-1-i]
		j.do(func() {
			if len(unfitted) == 0 {
				return
			}
			tried := unfitted
			unfitted = nil
			j.check(&r.Schema, settings.Encoding, tried, func(m *api.Message, misfit error) {
				if misfit != nil {
					unfitted, firstMisfit = append(unfitted, m), cmp.Or(firstMisfit, misfit)
					return
				}
				setAttribute(m, "googclient_schemaname", settings.Name)
				setAttribute(m, "googclient_schemaencoding", string(settings.Encoding))
				setAttribute(m, "googclient_schemarevisionid", r.Revision)
			})
		})
	}
	j.then(func() error {
		if len(unfitted) > 0 {
			return firstMisfit
		}
		return nil
	})
	return nil
}

// Other protocols' messages are checked by the queues, which know one schema for each topic. That
// is a native copy of the newest revision that the topic accepts.

const nativeSchemaPrefix = "pubsub:"

func isOurSchema(native string) bool { return strings.HasPrefix(native, nativeSchemaPrefix) }

// nativeSchemaName is empty for a schema that is not stored.
func nativeSchemaName(s *api.Schema) string {
	if s.Name == "" {
		return ""
	}
	return nativeName(nativeSchemaPrefix + strings.ReplaceAll(s.Name, "+", "%2B") + "@" + s.Revision)
}

// newestAllowed returns nil if the topic has no schema, or that has been deleted.
func (g *Gateway) newestAllowed(t *topicRecord) *api.Schema {
	if t.Schema == nil {
		return nil
	}
	revisions := g.allowedRevisions(t.Schema)
	if revisions == nil {
		return nil
	}
	return &revisions[len(revisions)-1].Schema
}

// declareSchema returns the name of a topic's native schema, and adds a step that creates that if need be.
func (j *job) declareSchema(t *topicRecord) string {
	newest := j.newestAllowed(t)
	if newest == nil {
		return ""
	}
	native, _ := nativeSchema(nativeSchemaName(newest), newest) // It was checked before it was stored.
	if j.host.Catalog.Schema(native.Name) == nil {
		j.manage(&durable.Manage{Operation: durable.CreateSchema, Schema: native})
	}
	return native.Name
}

// updateNativeSchemas is a step that gives each topic its right native schema, and deletes the rest.
func (j *job) updateNativeSchemas() error {
	for _, name := range keysIn("projects", j.topics) {
		t := j.topics[name]
		declared, _ := j.host.Catalog.Topic(nativeTopic(name))
		if (t.Schema != nil || isOurSchema(declared.Schema)) && declared.Schema != nativeSchemaName(new(orZero(j.newestAllowed(t)))) {
			j.do(func() { j.saveTopic(t) })
		}
	}
	j.do(func() {
		needed := map[string]bool{}
		for _, name := range j.host.Catalog.TopicsAfter("") {
			declared, _ := j.host.Catalog.Topic(name)
			needed[declared.Schema] = true
		}
		for _, name := range j.host.Catalog.SchemasAfter(nativeSchemaPrefix) {
			if isOurSchema(name) && !needed[name] {
				j.manage(&durable.Manage{Operation: durable.DeleteSchema, Name: name})
			}
		}
	})
	return nil
}
