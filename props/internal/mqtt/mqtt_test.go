package mqtt

import (
	"testing"

	"pgregory.net/rapid"
)

func TestClientsOfMQTTGetWhatTheyAreOwed(t *testing.T) { rapid.Check(t, Suite.Property) }
