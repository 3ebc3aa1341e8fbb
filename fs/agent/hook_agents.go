package agent

import "time"

const (
	decisionDeny = "deny"
	decisionAsk  = "ask"
)

const (
	interruptEvent = "Interrupt"
	// interruptTimeout is the most that Codex allows for that event.
	interruptTimeout = 3 * time.Second
)

var claudeHook = &HookProtocol{
	Settings: HookSettings{
		File: "settings.json", LocalFile: "settings.local.json",
		AllowsByteOrderMark: true, AllowsDuplicateKeys: true,
		DisablingKey: "disableAllHooks", DisablingValue: true,
		HasGroups: true, TimeoutUnit: time.Second,
	},
	BeforeEvent:     "PreToolUse",
	AfterEvents:     []string{"PostToolUse", "PostToolUseFailure"},
	PromptEvent:     "UserPromptSubmit",
	StopEvents:      []string{"Stop", interruptEvent},
	ShellTools:      []string{"Bash", "PowerShell"},
	EditTools:       []string{"Edit", "MultiEdit", "NotebookEdit", "Write"},
	ProjectVariable: "CLAUDE_PROJECT_DIR",
	formatDenial: func(event string, denial Denial) *HookReply {
		if denial.AsksUser {
			return formatPermissionDecision(event, decisionAsk, denial.Reason)
		}
		return formatPermissionDecision(event, decisionDeny, denial.Reason)
	},
	formatReport: formatAdditionalContext,
}

var codexHook = &HookProtocol{
	Settings: HookSettings{
		File: "hooks.json", AllowedKeys: []string{"description", "hooks"}, HasGroups: true, TimeoutUnit: time.Second,
		InstallNote: "Codex skips a new or changed hook until you trust it: open /hooks there",
	},
	BeforeEvent: "PreToolUse",
	AfterEvents: []string{"PostToolUse"},
	PromptEvent: "UserPromptSubmit",
	StopEvents:  []string{"Stop", interruptEvent},
	ShellTools:  []string{"Bash"},
	EditTools:   []string{"apply_patch"},
	formatDenial: func(event string, denial Denial) *HookReply {
		return formatPermissionDecision(event, decisionDeny, denial.Reason)
	},
	formatReport: formatAdditionalContext,
}

var geminiHook = &HookProtocol{
	Settings: HookSettings{
		File: "settings.json", AllowsComments: true, AllowsDuplicateKeys: true,
		DisablingKey: "hooksConfig.enabled", DisablingValue: false,
		HasGroups: true, TimeoutUnit: time.Millisecond,
	},
	BeforeEvent:     "BeforeTool",
	AfterEvents:     []string{"AfterTool"},
	PromptEvent:     "BeforeAgent",
	StopEvents:      []string{"AfterAgent"},
	ShellTools:      []string{"run_shell_command"},
	EditTools:       []string{"replace", "write_file"},
	ProjectVariable: "GEMINI_PROJECT_DIR",
	formatDenial: func(_ string, denial Denial) *HookReply {
		return &HookReply{Decision: decisionDeny, Reason: denial.Reason}
	},
	formatReport: formatAdditionalContext,
}

var cursorHook = &HookProtocol{
	Settings:        HookSettings{File: "hooks.json", Version: 1, TimeoutUnit: time.Second},
	BeforeEvent:     "preToolUse",
	AfterEvents:     []string{"postToolUse"},
	PromptEvent:     "beforeSubmitPrompt",
	StopEvents:      []string{"stop"},
	ShellTools:      []string{"Shell"},
	EditTools:       []string{"Delete", "Edit", "StrReplace", "Write"},
	ProjectVariable: "CURSOR_PROJECT_DIR",
	formatDenial: func(_ string, denial Denial) *HookReply {
		return &HookReply{Permission: decisionDeny, UserMessage: denial.Reason, AgentMessage: denial.Reason}
	},
	formatReport: func(_ string, report Report) *HookReply { return &HookReply{Context: report.ForModel} },
}

func formatPermissionDecision(event, decision, reason string) *HookReply {
	return &HookReply{EventReply: &eventReply{Event: event, Decision: decision, Reason: reason}}
}

func formatAdditionalContext(event string, report Report) *HookReply {
	return &HookReply{EventReply: &eventReply{Event: event, Context: report.ForModel}, SystemMessage: report.ForUser}
}
