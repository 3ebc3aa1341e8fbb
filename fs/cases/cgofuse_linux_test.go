//go:build cgofuse

package cases

const buildTags = "cgofuse"

const notInLibfuse2 = renameFlags | allocation | unlinkedFiles

var frontEnds = []frontEnd{
	{name: "cgofuse", script: overWorkspace, missingFeatures: notInLibfuse2},
	{name: "cgofuse as a separate view", script: separateView, missingFeatures: notInLibfuse2},
}
