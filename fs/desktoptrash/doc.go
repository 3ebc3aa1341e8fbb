// Package desktoptrash locates the user's trash directories and describes their formats, for each desktop. It moves
// nothing itself. It may import the store, the format and platform.
package desktoptrash
