package hook

import (
	"strconv"
	"strings"
)

const (
	maxListedItems   = 3    // of reasons, collisions or paths in one message
	maxNameLength    = 200  // of a path or a command, in bytes
	maxMessageLength = 1000 // of an error or a rule, in bytes
)

// quoteText returns a path, or any other text that stet did not write, as a short string literal on one line,
// so that a model cannot take it for a part of stet's message.
func quoteText(text string) string { return strconv.Quote(truncateText(text, maxNameLength)) }

// quoteMessage is like quoteText for one of stet's own sentences that may contain such text.
func quoteMessage(text string) string { return strconv.Quote(truncateText(text, maxMessageLength)) }

func quoteError(err error) string { return quoteMessage(err.Error()) }

func truncateText(text string, maxLength int) string {
	if len(text) <= maxLength {
		return text
	}
	return strings.ToValidUTF8(text[:maxLength], "") + "..."
}

// joinFirst joins the first few items, and counts the rest.
func joinFirst(items []string, separator string) string {
	text := strings.Join(items[:min(len(items), maxListedItems)], separator)
	if omittedCount := len(items) - maxListedItems; omittedCount > 0 {
		text += separator + "and " + strconv.Itoa(omittedCount) + " more"
	}
	return text
}
