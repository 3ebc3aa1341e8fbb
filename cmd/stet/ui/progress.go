package ui

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"stet/engine/store"
)

// StartProgress returns update, which draws a progress bar on standard error, and clearLine, which erases it. The bar
// appears after 300 ms, and only on a terminal. Both functions are safe for concurrent use.
func (c *Console) StartProgress() (update func(store.Progress), clearLine func()) {
	if !isTerminal(os.Stderr) || os.Getenv("TERM") == "dumb" {
		return func(store.Progress) {}, func() {}
	}
	_ = c.Flush()
	const barWidth, eraseLine = 20, "\r\x1b[K"
	var mu sync.Mutex
	next, isDrawn := time.Now().Add(300*time.Millisecond), false
	update = func(p store.Progress) {
		mu.Lock()
		defer mu.Unlock()
		if time.Now().Before(next) {
			return
		}
		next, isDrawn = time.Now().Add(100*time.Millisecond), true
		line := Escape(p.Task) + " " + FormatNumber(p.Done)
		if p.Total > 0 {
			percent := int(min(p.Done, p.Total) * 100 / p.Total)
			line = fmt.Sprintf("%s [%-*s] %d%%", Escape(p.Task), barWidth, strings.Repeat("=", percent*barWidth/100),
				percent)
		}
		fmt.Fprint(os.Stderr, eraseLine+strings.TrimRight(FitWidth(line, c.getWidth()-1, TruncateEnd), " "))
	}
	return update, func() {
		mu.Lock()
		defer mu.Unlock()
		if isDrawn {
			fmt.Fprint(os.Stderr, eraseLine)
		}
		isDrawn = false
	}
}
