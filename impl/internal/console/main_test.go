package console_test

import (
	"testing"

	"example.com/tandem/impl/brokertest"
	"example.com/tandem/impl/waittest"
)

func TestMain(m *testing.M) {
	brokertest.Main()
	waittest.Overlap()
	m.Run()
}
