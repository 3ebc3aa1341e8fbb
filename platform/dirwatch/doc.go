// Package dirwatch reports changes in directories. Of stet's packages it imports only platform.
//
// It uses unprivileged fanotify, whose limits are separate from those of inotify, which editors and development servers
// need. Other systems have no watcher.
//
// The kernel queues an event before the system call that caused it returns. It raises none for a write through a shared
// mapping, or for a change through a hard link in another directory, including the creation of that link.
package dirwatch
