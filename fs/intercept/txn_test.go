package intercept

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestTransactionEndsAfterIdleTimeout(t *testing.T) {
	for name, test := range map[string]struct {
		delay         time.Duration
		isBusy        bool
		expectedCount int
	}{
		"each write restarts the timeout": {delay: txnIdleTimeout - time.Millisecond, expectedCount: 1},
		"timeout expires":                 {delay: txnIdleTimeout + time.Millisecond, expectedCount: 3},
		"running request is not idle":     {delay: 5 * txnIdleTimeout, isBusy: true, expectedCount: 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t, map[string][]byte{"f": []byte("old")})
				if test.isBusy {
					running := f.beginRequest(ownPID)
					defer running.end()
				}
				for range 3 {
					f.check(f.write("f", 0, 0, "new"))
					time.Sleep(test.delay)
				}
				if count := len(f.SessionOf(ownPID).Transactions()); count != test.expectedCount {
					t.Errorf("transaction count = %d, expected %d", count, test.expectedCount)
				}
			})
		})
	}
}
