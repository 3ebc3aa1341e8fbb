//go:build !cgofuse

package cases

const buildTags = ""

var frontEnds = []frontEnd{
	{name: "gofuse", script: overWorkspace},
	{name: "gofuse as a separate view", script: separateView},
	{name: "gofuse under the guard", script: `stet run "$@" -- python3 -c "$0"`},
	{name: "guard", script: `stet run --no-mount "$@" -- python3 -c "$0"`, missingFeatures: exactWrites},
}
