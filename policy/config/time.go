package config

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

var (
	zonedLayouts = []string{
		time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05Z0700",
		"2006-01-02 15:04:05 Z0700", "2006-01-02 15:04:05 Z07:00", "2006-01-02 15:04:05 UTC",
		"Mon Jan 2 15:04:05 2006 Z0700", "Mon, 2 Jan 2006 15:04:05 Z0700", // as git log prints dates
	}
	dateLayouts = []string{
		"2006-1-2", "2006/1/2", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006",
		"Jan 2", "January 2", "2 Jan", "2 January",
	}
	clockLayouts = []string{"15:04", "15:04:05", "3pm", "3 pm", "3:04pm", "3:04 pm", "3:04:05pm", "3:04:05 pm"}
)

// wordSeparator matches a dot or an underscore that git accepts in place of a space, as in 2.days.ago.
// A dot between two digits is a decimal point.
var wordSeparator = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)([a-z]?)[._]([a-z]?)`) })

func replaceWordSeparators(text string) string {
	return wordSeparator().ReplaceAllStringFunc(text, func(match string) string {
		if match == "." {
			return match
		}
		return strings.NewReplacer(".", " ", "_", " ").Replace(match)
	})
}

// ParseTime parses a time relative to now: a duration, a time of day, a date, a date with a time, RFC 3339, or one of
// git's forms. A date means its start, and a time of day its latest occurrence.
func ParseTime(input string, now time.Time) (time.Time, error) {
	spaced := normalizeSpace(replaceWordSeparators(input))
	text := strings.ToLower(spaced)
	if text == "now" {
		return now, nil
	}
	if unitName, ok := strings.CutPrefix(text, "last "); ok && lookupUnit(unitName) != 0 {
		return now.Add(-lookupUnit(unitName)), nil
	}
	if strings.HasSuffix(text, " ago") {
		spaced = spaced[:len(spaced)-len(" ago")]
	}
	age, durationErr := ParseDuration(spaced)
	if durationErr == nil {
		return now.Add(-age), nil
	}
	if result, ok := parseAbsoluteTime(text, now); ok {
		return result, nil
	}
	if _, err := ParseDuration(strings.ToLower(spaced)); err == nil {
		return time.Time{}, durationErr // only the unit M was wrong
	}
	return time.Time{}, fmt.Errorf(
		"%q is not a time; write one such as 10m, 2.days.ago, 14:30, yesterday, 2026-03-31 or 2026-03-31T14:30:00Z",
		input)
}

func parseAbsoluteTime(text string, now time.Time) (time.Time, bool) {
	if digits, ok := strings.CutPrefix(text, "@"); ok {
		seconds, err := strconv.ParseUint(digits, 10, 32)
		return time.Unix(int64(seconds), 0), err == nil
	}
	if result, ok := parseLayouts(zonedLayouts, strings.ToUpper(text)); ok {
		return result, true
	}
	text = strings.NewReplacer(",", "", " at ", " ").Replace(text)
	text = strings.NewReplacer("noon", "12:00", "midnight", "0:00").Replace(text)
	if clock, ok := parseLayouts(clockLayouts, text); ok {
		result := combineDateAndClock(now, clock, now.Location())
		if result.After(now) {
			result = combineDateAndClock(now.AddDate(0, 0, -1), clock, now.Location())
		}
		return result, true
	}
	if date, ok := parseDate(text, now); ok {
		return combineDateAndClock(date, time.Time{}, now.Location()), true
	}
	for index := range min(len(text), len("september 30 2006 ")) {
		if text[index] != ' ' && text[index] != 't' {
			continue
		}
		date, isDate := parseDate(text[:index], now)
		clock, isClock := parseLayouts(clockLayouts, text[index+1:])
		if isDate && isClock {
			return combineDateAndClock(date, clock, now.Location()), true
		}
	}
	return time.Time{}, false
}

// parseDate resolves a weekday, or a date without a year, to its latest occurrence.
func parseDate(text string, now time.Time) (time.Time, bool) {
	for daysAgo := range 8 {
		date := now.AddDate(0, 0, -daysAgo)
		weekday := strings.ToLower(date.Weekday().String())
		if daysAgo == 0 && text == "today" || daysAgo == 1 && text == "yesterday" ||
			text == weekday || daysAgo > 0 && text == "last "+weekday {
			return date, true
		}
	}
	date, ok := parseLayouts(dateLayouts, text)
	if ok && date.Year() == 0 {
		date = date.AddDate(now.Year(), 0, 0)
		if combineDateAndClock(date, time.Time{}, now.Location()).After(now) {
			date = date.AddDate(-1, 0, 0)
		}
	}
	return date, ok
}

func parseLayouts(layouts []string, text string) (time.Time, bool) {
	for _, layout := range layouts {
		if result, err := time.Parse(layout, text); err == nil {
			return result, true
		}
	}
	return time.Time{}, false
}

func combineDateAndClock(date, clock time.Time, zone *time.Location) time.Time {
	year, month, dayOfMonth := date.Date()
	return time.Date(year, month, dayOfMonth, clock.Hour(), clock.Minute(), clock.Second(), clock.Nanosecond(), zone)
}
