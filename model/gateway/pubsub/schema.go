package pubsub

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/pubsub/api"
	"example.com/tandem/model/internal/ordered"
)

const (
	maxRevisions = 20
	maxSchemas   = 10_000
)

func (r *revision) fullName() string { return r.Name + "@" + r.Revision }

func (g *Gateway) addRevision(r *revision) {
	revisions := append(slices.Clone(g.schemas[r.Name]), r)
	slices.SortFunc(revisions, func(a, b *revision) int { return cmp.Compare(a.number, b.number) })
	g.schemas[r.Name] = revisions
}

func indexOf(revisions []*revision, id string) int {
	return slices.IndexFunc(revisions, func(r *revision) bool { return r.Revision == id })
}

// topicsWith returns the topics that have a schema.
func (g *Gateway) topicsWith(schema string) (found []*topicRecord) {
	for _, name := range ordered.SortedKeys(g.topics) {
		if t := g.topics[name]; t.Schema != nil && t.Schema.Name == schema {
			found = append(found, t)
		}
	}
	return found
}

// mayUseSchemas is the right to create and to validate them, which any admin has.
func (j *job) mayUseSchemas() error {
	if j.caller.Grant.Admin.IsEmpty() {
		return api.Errorf(api.PermissionDenied, "This call on schemas is only for admins, and %s is not one.", j.caller.Grant.Holder)
	}
	return nil
}

func (j *job) maySeeSchema(name string) error {
	denied := j.mayUseSchemas()
	if denied != nil && slices.ContainsFunc(j.topicsWith(name), func(t *topicRecord) bool { return maySee(j.caller.Grant, t.Name) == nil }) {
		return nil
	}
	return denied
}

// mayChangeSchema takes the right to every topic that would notice.
func (j *job) mayChangeSchema(name string) error {
	denied := j.mayUseSchemas()
	for _, t := range j.topicsWith(name) {
		denied = cmp.Or(denied, mayAdminister(j.caller.Grant, t.Name))
	}
	return denied
}

// revision returns the one that a name ends with, or else the latest.
func (j *job) revision(fullName string, may func(name string) error) (*revision, error) {
	if err := checkName(schemas, fullName); err != nil {
		return nil, err
	}
	name, id, chosen := strings.Cut(fullName, "@")
	if err := may(name); err != nil {
		return nil, err
	}
	revisions := j.schemas[name]
	at := len(revisions) - 1
	if chosen {
		at = indexOf(revisions, id)
	}
	if at < 0 {
		return nil, notFound(fullName)
	}
	return revisions[at], nil
}

func (j *job) createSchema(call *api.Call) error {
	name := fmt.Sprintf("%s/%s/%s", call.Name, schemas, call.Other)
	if strings.Contains(name, "@") {
		return invalid("A new schema's ID cannot name a revision.")
	}
	if err := cmp.Or(checkName(schemas, name), j.validateSchema(call)); err != nil {
		return err
	}
	return j.locked(func() error {
		switch {
		case j.schemas[name] != nil:
			return alreadyExists(name)
		case len(j.schemas) >= maxSchemas:
			return api.Errorf(api.ResourceExhausted, "The broker has its limit of %d schemas.", maxSchemas)
		}
		return j.saveRevision(name, &call.Schema)
	})
}

func (j *job) commitSchema(call *api.Call) error {
	if err := j.validateSchema(call); err != nil {
		return err
	}
	return j.locked(func() error {
		latest, err := j.revision(call.Name, j.mayChangeSchema)
		if err != nil {
			return err
		}
		if latest.Type != call.Schema.Type {
			return invalid("The schema's type is %s, and a revision cannot change that.", latest.Type)
		}
		return j.saveRevision(latest.Name, &call.Schema)
	})
}

func (j *job) rollbackSchema(call *api.Call) error {
	if call.Other == "" {
		return invalid("A rollback needs a revision_id.")
	}
	name, _, _ := strings.Cut(call.Name, "@")
	earlier, err := j.revision(name+"@"+call.Other, j.mayChangeSchema)
	if err != nil {
		return err
	}
	return j.saveRevision(name, &earlier.Schema)
}

func (j *job) saveRevision(name string, from *api.Schema) error {
	revisions := j.schemas[name]
	if len(revisions) >= maxRevisions {
		return api.Errorf(api.ResourceExhausted, "The schema has its limit of %d revisions; delete one first.", maxRevisions)
	}
	r := &revision{Schema: api.Schema{Name: name, Type: from.Type, Definition: from.Definition, CreatedUnixNanos: j.env.Wall()}}
	for r.Revision == "" || indexOf(revisions, r.Revision) >= 0 {
		r.Revision = fmt.Sprintf("%08x", uint32(j.env.Random()))
	}
	if len(revisions) > 0 {
		r.number = revisions[len(revisions)-1].number + 1
	}
	j.write(put(schemaKey+r.fullName(), r, revisionFields))
	j.do(func() { j.addRevision(r) })
	j.then(j.updateNativeSchemas)
	j.answer.Schemas = []api.Schema{r.Schema}
	return nil
}

// show adds a revision to the answer, and returns about its size.
func (j *job) show(r *revision, name string, full bool) int {
	shown := r.Schema
	shown.Name = name
	if !full {
		shown.Definition = ""
	}
	j.answer.Schemas = append(j.answer.Schemas, shown)
	return len(name) + len(shown.Definition)
}

func (j *job) getSchema(call *api.Call) error {
	r, err := j.revision(call.Name, j.maySeeSchema)
	if err == nil {
		j.show(r, call.Name, call.View != "BASIC")
	}
	return err
}

func (j *job) listSchemas(call *api.Call) error {
	return j.page(call, keysIn(call.Name, j.schemas), func(name string) int {
		r, err := j.revision(name, j.maySeeSchema)
		if err != nil {
			return 0
		}
		return j.show(r, name, call.View == "FULL")
	})
}

// listSchemaRevisions has the newest first.
func (j *job) listSchemaRevisions(call *api.Call) error {
	latest, err := j.revision(call.Name, j.maySeeSchema)
	if err != nil {
		return err
	}
	byAge := map[string]*revision{}
	for _, r := range j.schemas[latest.Name] {
		byAge[fmt.Sprintf("%016x", math.MaxUint64-r.number)] = r
	}
	return j.page(call, ordered.SortedKeys(byAge), func(key string) int {
		return j.show(byAge[key], byAge[key].fullName(), call.View == "FULL")
	})
}

func (j *job) deleteSchemaRevision(call *api.Call) error {
	name, id, _ := strings.Cut(call.Name, "@")
	id = cmp.Or(id, call.Other)
	if id == "" {
		return invalid("The name must end with @ and the ID of a revision.")
	}
	r, err := j.revision(name+"@"+id, j.mayChangeSchema)
	if err != nil {
		return err
	}
	if len(j.schemas[name]) == 1 {
		return api.Errorf(api.FailedPrecondition, "A schema's only revision cannot be deleted; delete the schema.")
	}
	rest := slices.DeleteFunc(slices.Clone(j.schemas[name]), func(other *revision) bool { return other == r })
	// A range that ends at the revision closes in, so that its topic accepts nothing new.
	for _, t := range j.topicsWith(name) {
		if t.Schema.FirstRevision != id && t.Schema.LastRevision != id {
			continue
		}
		left := slices.DeleteFunc(slices.Clone(j.allowedRevisions(t.Schema)), func(other *revision) bool { return other == r })
		if len(left) == 0 {
			return api.Errorf(api.FailedPrecondition, "The revision is the only one that the topic %s accepts.", t.Name)
		}
		narrowed := new(*t)
		narrowed.Schema = new(*t.Schema)
		if t.Schema.FirstRevision == id {
			narrowed.Schema.FirstRevision = left[0].Revision
		} else {
			narrowed.Schema.LastRevision = left[len(left)-1].Revision
		}
		j.do(func() { j.saveTopic(narrowed) })
	}
	j.write(durable.Change{Key: schemaKey + r.fullName()})
	j.do(func() { j.schemas[name] = rest })
	j.then(j.updateNativeSchemas)
	j.answer.Schemas = []api.Schema{rest[len(rest)-1].Schema}
	return nil
}

// deleteSchema leaves its topics with a schema that nothing fits, as Google does.
func (j *job) deleteSchema(call *api.Call) error {
	if strings.Contains(call.Name, "@") {
		return invalid("The name has a revision, which DeleteSchemaRevision deletes.")
	}
	if _, err := j.revision(call.Name, j.mayChangeSchema); err != nil {
		return err
	}
	var changes []durable.Change
	for _, r := range j.schemas[call.Name] {
		changes = append(changes, durable.Change{Key: schemaKey + r.fullName()})
	}
	orphans := j.topicsWith(call.Name)
	for i, t := range orphans {
		orphans[i] = new(*t)
		orphans[i].Schema = &api.SchemaSettings{Name: api.DeletedSchema, Encoding: t.Schema.Encoding}
		changes = append(changes, put(topicKey+t.Name, orphans[i], topicFields))
	}
	j.write(changes...)
	j.do(func() {
		delete(j.schemas, call.Name)
		for _, t := range orphans {
			j.setTopic(t.Name, t)
		}
	})
	j.then(j.updateNativeSchemas)
	return nil
}
