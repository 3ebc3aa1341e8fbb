package journal

import (
	"stet/platform/failpoint"
)

// The I/O steps at which a test can inject a fault.
const (
	stepBegin   failpoint.Name = "capture.begin"
	stepRecord  failpoint.Name = "capture.record"
	stepMakeDir failpoint.Name = "capture.mkdir"
	stepCopy    failpoint.Name = "capture.copy"
	stepPublish failpoint.Name = "capture.publish"
	stepLink    failpoint.Name = "capture.link"
	stepMove    failpoint.Name = "capture.move"
	stepRemove  failpoint.Name = "capture.remove"
	stepDiscard failpoint.Name = "capture.discard"
	stepAmend   failpoint.Name = "maintenance.amend"
)
