package hook

import (
	"stet/fs/server"
)

// Handlers are the operations that a server needs for this package.
var Handlers = []server.Handler{captureOperation, confirmOperation}
