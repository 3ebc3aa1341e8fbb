// Package sched holds the helpers with which request loops cooperate with the kernel's and Go's schedulers.
// It imports no other package of stet.
package sched
