// Package cases has only tests: one table of operations, with what each must
// record or how it must be refused, that runs through every front end.
package cases
