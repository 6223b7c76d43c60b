//go:build plan9

package impure

import _ "example.com/tandem/model/internal/transcript"
