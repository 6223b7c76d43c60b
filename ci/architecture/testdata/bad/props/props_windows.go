package props

import "C"

import _ "example.com/tandem/impl/client"
