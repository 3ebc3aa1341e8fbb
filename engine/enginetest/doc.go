// Package enginetest has the fixtures that the tests of the engine's packages share. It may import all of them, so
// only external test packages may import it.
package enginetest
