package execute

import "stet/platform/failpoint"

// The I/O steps of a restore or an undo, beside those of its captures.
const (
	stepMakeDir  = "rewind.mkdir"
	stepFill     = "rewind.fill"
	stepMetadata = "rewind.metadata"
	stepPublish  = "rewind.publish"
	stepRename   = "rewind.rename"
	stepRewrite  = "rewind.rewrite"
	stepMoveBack = "rewind.move-back"
)

var runStep = failpoint.Run
