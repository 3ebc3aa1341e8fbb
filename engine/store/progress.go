package store

// Progress is the state of a long-running task. Total is 0 while it is unknown.
type Progress struct {
	Task        string
	Done, Total int64
}
