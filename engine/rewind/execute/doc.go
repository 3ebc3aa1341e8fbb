// Package execute applies a plan.Plan as one transaction, which captures every file that it replaces or removes.
// It does not import engine/rewind.
package execute
