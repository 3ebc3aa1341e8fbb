package maintenance

import (
	"testing"

	"stet/engine/format"
	"stet/engine/store"
)

func TestAdvanceClock(t *testing.T) {
	var clock store.ClockState
	for _, step := range []struct {
		description      string
		now, expectedDay format.Timestamp
	}{
		{"first call", 100, 100},
		{"largest trusted jump", 107, 107},
		{"untrusted jump", 500, 107},
		{"during the grace period", 502, 109},
		{"after the grace period", 503, 503},
		{"second untrusted jump", 900, 503},
		{"clock corrected", 504, 504},
	} {
		actual := advanceClock(&clock, step.now*day)
		if actual != step.expectedDay*day {
			t.Errorf("%s: advanceClock returned day %d, expected %d", step.description, actual/day, step.expectedDay)
		}
	}
}
