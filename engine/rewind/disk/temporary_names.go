package disk

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

const temporaryPrefix, temporarySuffix = ".stet-", ".part"

// GetTemporaryName returns the name under which the file name is built. It depends on name alone, so that a repeated
// command removes what a crash left.
func GetTemporaryName(name string) string {
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s%x%s", temporaryPrefix, sum[:8], temporarySuffix)
}

// IsTemporaryName reports whether name is a result of [GetTemporaryName].
func IsTemporaryName(name string) bool {
	return strings.HasPrefix(name, temporaryPrefix) && strings.HasSuffix(name, temporarySuffix)
}
