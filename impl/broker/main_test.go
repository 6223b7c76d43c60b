package broker

import (
	"testing"

	"example.com/tandem/impl/waittest"
)

func TestMain(m *testing.M) {
	waittest.Overlap()
	m.Run()
}
