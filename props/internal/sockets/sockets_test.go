package sockets

import (
	"testing"

	"pgregory.net/rapid"
)

func TestStockSocketsKeepTheirPromises(t *testing.T) { rapid.Check(t, Suite.Property) }
