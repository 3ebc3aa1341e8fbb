package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// Budget is the store size above which expendable content expires early.
type Budget struct {
	Bytes   int64
	Percent float64 // of the filesystem's size; overrides Bytes unless it is 0
}

// Of returns the budget in bytes on a filesystem of totalBytes.
func (b Budget) Of(totalBytes int64) int64 {
	if b.Percent != 0 {
		return int64(float64(totalBytes) * b.Percent / 100)
	}
	return b.Bytes
}

func parseBudget(input string) (Budget, error) {
	text := strings.Join(strings.Fields(input), " ")
	numberText, isPercentage := strings.CutSuffix(text, "%")
	number, numberErr := strconv.ParseFloat(strings.TrimSpace(numberText), 64)
	isNumber := numberErr == nil
	bytes, bytesErr := humanize.ParseBytes(text)
	switch {
	case isPercentage && isNumber && number >= 0 && number <= 100:
		return Budget{Percent: number}, nil
	case isPercentage || bytesErr != nil || bytes > math.MaxInt64 || strings.Contains(text, ","):
		return Budget{}, fmt.Errorf(
			`%q is not a size; write one such as "20 GB" or "1.5 GiB", or a percentage of the disk such as "10%%"`,
			text)
	case !isNumber:
		return Budget{Bytes: int64(bytes)}, nil
	case number > 0 && number <= 100:
		return Budget{}, fmt.Errorf(`%s has no unit; write "%[1]s GB", or "%[1]s%%" for a percentage of the disk`, text)
	case number > 0:
		return Budget{}, fmt.Errorf(`%s has no unit; write "%[1]s MB", or "%[1]s B" for bytes`, text)
	}
	return Budget{}, fmt.Errorf(`%s has no unit; write a size such as "20 GB", or "100%%" for no limit`, text)
}
