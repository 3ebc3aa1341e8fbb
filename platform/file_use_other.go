//go:build !linux

package platform

// ListSandboxedFileUses returns nil: all processes share one mount table.
func ListSandboxedFileUses(string) []FileUse { return nil }
