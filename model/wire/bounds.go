package wire

import "example.com/tandem/model/access"

// Bounds codes a list of scopes, each a list of allowed and of denied filters.
func (c *Codec) Bounds(field *access.Bounds) {
	List(c, (*[]access.Scope)(field), func(c *Codec, scope *access.Scope) {
		List(c, &scope.Allow, (*Codec).Filter)
		List(c, &scope.Deny, (*Codec).Filter)
	})
}
