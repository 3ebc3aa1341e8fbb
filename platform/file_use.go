package platform

// FileUse is a process's reference to a file: its working directory, its executable, or an open descriptor.
type FileUse struct {
	PID     PID
	Path    string
	Dev     uint64 // distinguishes a file in a mount from the backing file with the same path
	Writing bool
}
