package upstream

import (
	"testing"

	"pgregory.net/rapid"
)

func TestLoginsAndForwardingKeepTheirPromises(t *testing.T) { rapid.Check(t, Suite.Property) }
