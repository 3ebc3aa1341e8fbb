// Package shell owns the command classifier: it interprets the text of a shell command, without
// running it, and reports what the command would destroy. It reads files only through a [Disk].
// Of stet's packages it may import policy and platform.
package shell
