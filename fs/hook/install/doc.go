// Package install owns the agents' settings files: it adds stet's hook to them, finds it and removes it, and leaves
// all else in a file as it is. Of stet's packages it may import fs, fs/agent, policy and platform.
package install
