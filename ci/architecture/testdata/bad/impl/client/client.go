package client

import (
	_ "testing"

	_ "example.com/tandem/model/impure"
)
