package format

// Turn is a line of the turn log: one prompt to an agent. The transactions that follow from it have its ID in their
// headers.
type Turn struct {
	Format  int       `json:"format"`
	ID      TurnID    `json:"id"`
	Time    Timestamp `json:"time"`
	Session SessionID `json:"session"`
	InRun   bool      `json:"in_run,omitempty"`
	Agent   Text      `json:"agent"`
	// Conversation is the same for all turns of one conversation, also if it is resumed in another session.
	Conversation string `json:"conversation"`
	// Prompt is the redacted start of the prompt, on one line. It is empty after a purge or expiry.
	Prompt Text `json:"prompt,omitempty"`
}
