// Package simulate owns the predicted filesystem: it applies the changes that the classifier finds in a command to
// an overlay of the real filesystem, and yields one [Step] for each path that the command would change. It writes
// nothing. Of stet's packages it may import policy/shell, policy and platform.
package simulate
