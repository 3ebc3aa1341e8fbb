// Package failpoint lets tests inject an error or a SIGKILL at a named I/O step. It imports no other package of stet.
//
// Injection is compiled in only with the build tag "faults", which reads two environment variables:
//
//   - STET_STEPS is a file to which the name of each executed step is appended.
//   - STET_FAULT is "NAME COUNT ACTION". The COUNT-th execution of step NAME fails (eio, enospc), or kills the process
//     (kill-before, kill-after).
package failpoint

// Name identifies one I/O step.
type Name string
