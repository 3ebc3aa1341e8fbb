package config

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const day = 24 * time.Hour

// Forever is the value of [Config.Keep] that disables expiry by age.
const Forever = time.Duration(math.MaxInt64)

var durationUnits = []struct {
	names  string
	length time.Duration
}{
	{"ms", time.Millisecond},
	{"s sec secs second seconds", time.Second},
	{"m min mins minute minutes", time.Minute},
	{"h hr hrs hour hours", time.Hour},
	{"d day days", day},
	{"w wk wks week weeks", 7 * day},
	{"mo mos month months", 30 * day},
	{"y yr yrs year years", 365 * day},
}

// numberWords lists the English numerals that git accepts in a relative time, indexed by value.
var numberWords = strings.Fields("zero one two three four five six seven eight nine ten")

// termPattern matches one term of a duration: a count, a unit and the separator that follows.
var termPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(\d+(?:\.\d+)? ?|[a-z]+ )([a-z]+),? ?(?:and )?`)
})

func normalizeSpace(text string) string { return strings.Join(strings.Fields(text), " ") }

// ParseDuration parses a duration such as 10m, 2d, 1h30m or "30 days". The unit M, which other tools use for
// months, is an error.
func ParseDuration(input string) (time.Duration, error) {
	if normalizeSpace(input) == "0" {
		return 0, nil
	}
	return sumTerms(input, "M")
}

// parseRetention parses the value of keep. Misreading it destroys content, so m is an error as well as M, and so is 0.
func parseRetention(input string) (time.Duration, error) {
	text := normalizeSpace(input)
	if strings.EqualFold(text, "forever") {
		return Forever, nil
	}
	number, err := strconv.ParseFloat(text, 64)
	isNumber := err == nil
	if isNumber && number > 0 && number < math.MaxInt32 {
		return 0, fmt.Errorf(`%s has no unit; write "%[1]s days", or "forever"`, text)
	}
	duration, err := sumTerms(text, "m", "M")
	switch {
	case isNumber && number <= 0, err == nil && duration == 0:
		return 0, fmt.Errorf(
			`%q is ambiguous; write "forever" to disable expiry, or a duration such as "30 days"`, text)
	case err != nil:
		return 0, fmt.Errorf(`%w; "forever" disables expiry`, err)
	}
	return duration, nil
}

// sumTerms adds the terms of a duration. A unit in ambiguousUnits is an error unless it follows hours, as in 1h30m.
func sumTerms(input string, ambiguousUnits ...string) (time.Duration, error) {
	remainder := normalizeSpace(input)
	total := 0.0
	var previousUnit time.Duration
	for {
		term := termPattern().FindStringSubmatch(remainder)
		if term == nil {
			break
		}
		countText := strings.TrimSpace(term[1])
		count, isCount := parseCount(strings.ToLower(countText))
		unit := lookupUnit(strings.ToLower(term[2]))
		total += count * float64(unit)
		if !isCount || unit == 0 || total >= math.MaxInt64 {
			break
		}
		if slices.Contains(ambiguousUnits, term[2]) && previousUnit != time.Hour {
			return 0, fmt.Errorf(`the unit %s in %q is ambiguous; write "%s months" or "%[3]s minutes"`,
				term[2], input, countText)
		}
		previousUnit = unit
		remainder = remainder[len(term[0]):]
		if remainder == "" {
			return time.Duration(total), nil
		}
	}
	return 0, fmt.Errorf("%q is not a duration; write a number with a unit, such as 10min, 12h, 30d or 2w, up to 290y",
		input)
}

func parseCount(text string) (float64, bool) {
	if text == "a" || text == "an" {
		return 1, true
	}
	if index := slices.Index(numberWords, text); index >= 0 {
		return float64(index), true
	}
	count, err := strconv.ParseFloat(text, 64)
	return count, err == nil && !math.IsNaN(count)
}

// lookupUnit returns 0 for an unknown name.
func lookupUnit(name string) time.Duration {
	for _, unit := range durationUnits {
		if slices.Contains(strings.Fields(unit.names), name) {
			return unit.length
		}
	}
	return 0
}
