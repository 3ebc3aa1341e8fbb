package rewind

import "stet/engine/rewind/plan"

// The types of requests and reports, which package plan documents. Callers need to import only this package.
//
//nolint:revive // Each alias has its comment in package plan.
type (
	Options  = plan.Options
	Sandbox  = plan.Sandbox
	Report   = plan.Report
	Change   = plan.Change
	Action   = plan.Action
	Problem  = plan.Problem
	Conflict = plan.Conflict
	Excerpt  = plan.Excerpt
	Reason   = plan.Reason

	CapturedVersion = plan.CapturedVersion
)

// The values of [Action].
const (
	ActionRecreate = plan.ActionRecreate
	ActionRevert   = plan.ActionRevert
	ActionMerge    = plan.ActionMerge
	ActionMoveBack = plan.ActionMoveBack
	ActionRemove   = plan.ActionRemove
)

// The values of [Reason].
const (
	ReasonChanged        = plan.ReasonChanged
	ReasonOccupied       = plan.ReasonOccupied
	ReasonOpen           = plan.ReasonOpen
	ReasonContentRemoved = plan.ReasonContentRemoved
	ReasonMissing        = plan.ReasonMissing
	ReasonDamaged        = plan.ReasonDamaged
	ReasonFailed         = plan.ReasonFailed
	ReasonDenied         = plan.ReasonDenied
)
