package store

import (
	"strings"

	"stet/engine/format"
	"stet/redact"
)

// RedactText masks the secrets in text. Every reason passes through it before it is stored.
func RedactText(text format.Text) format.Text { return format.Text(redact.Text(string(text))) }

// RedactArgs masks the secrets in args. Every command line passes through it before it is stored.
func RedactArgs[T ~string](args []T) []T {
	return convertStrings[T](redact.Args(convertStrings[string](args)))
}

// IsRedacted reports whether a secret in text has been masked.
func IsRedacted(text format.Text) bool { return strings.Contains(string(text), redact.Placeholder) }

func convertStrings[To, From ~string](values []From) []To {
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = To(value)
	}
	return converted
}
