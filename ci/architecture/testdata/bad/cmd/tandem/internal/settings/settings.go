package settings

import (
	_ "example.com/tandem/cmd/tandem/internal/demo"
	_ "example.com/tandem/impl/client"
	_ "example.com/tandem/sim/scenario"
)
