package yamlfile

import "slices"

// Pairs reads a mapping whose keys are the user's own, and keep their case.
func (v Value) Pairs() map[string]string {
	if !v.Present() || v.IsNull() {
		return nil
	}
	if !v.IsMapping() {
		v.Fail("expected keys and values, such as {region: eu}, with a space after each colon")
		return nil
	}
	pairs := map[string]string{}
	for pair := range slices.Chunk(v.node.Content, 2) {
		key := pair[0].Value
		value := v.at("."+key, pair[1], pair[0].Line)
		if _, repeated := pairs[key]; repeated {
			value.Fail("is set twice; remove one of them")
		}
		pairs[key] = value.Text("")
	}
	return pairs
}
