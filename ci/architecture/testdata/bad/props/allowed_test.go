package props

import _ "example.com/tandem/impl/client"
