// Package format defines version 1 of the store's format: the records of a manifest, their validation and encoding,
// and [Manifest], which reads them. docs/format.md is its specification.
//
// It knows nothing of the store's directory layout and takes no lock. Of stet's packages it imports only platform.
package format
