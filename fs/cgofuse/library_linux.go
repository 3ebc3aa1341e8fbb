//go:build cgofuse

package cgofuse

const (
	library     = "libfuse 2"
	installHint = "install the package libfuse2, or use a build of stet without the cgofuse tag"
	mountHint   = "`stet doctor` shows what FUSE lacks here"
)

func getSystemOptions() []string { return []string{"subtype=stet", "nonempty", "big_writes"} }
