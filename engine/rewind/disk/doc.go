// Package disk owns the path lookups and the temporary names that planning and executing an undo share.
// Of stet's packages it imports only engine, engine/namespace, engine/rewind/permission and platform.
package disk
