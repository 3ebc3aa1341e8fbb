//go:build !faults

package failpoint

// Run returns the result of step.
func Run(_ Name, step func() error) error { return step() }
