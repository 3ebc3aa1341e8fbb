// Package plan decides what an undo or a restore changes. It reads the history and the files, and has no access to
// the store's writer. Its only side effect is temporary read access to the user's own files, which
// [Plan.Close] ends. It does not import engine/rewind or engine/rewind/execute.
//
// [BuildUndo] replays the selected transactions into a namespace.Tree, and [BuildRestore] adds the selected versions
// to one. Both then compare the tree with the files, and skip each change that conflicts with a later one.
package plan
