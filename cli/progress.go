package cli

import (
	"fmt"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progress is the bar of the stage in progress.
type progress struct {
	stage string
	bar   *progressbar.ProgressBar
	// logged is when the work began, or when a line last told of it off a terminal.
	logged time.Time
}

func (a *app) onTerminal() bool {
	file, ok := a.stderr.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// advance shows how far a stage is. The total is 0 if it is not known.
func (a *app) advance(stage string, done, total int) {
	if !a.onTerminal() {
		a.logProgress(stage, done, total)
		return
	}
	if total == 0 {
		a.busy(stage)
		return
	}
	if stage != a.stage || a.bar == nil || a.bar.IsFinished() {
		a.endProgress()
		a.stage, a.bar = stage, progressbar.NewOptions(total,
			progressbar.OptionSetWriter(a.stderr), progressbar.OptionSetDescription(stage),
			progressbar.OptionShowCount(), progressbar.OptionSetWidth(20),
			progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionClearOnFinish(), progressbar.OptionUseANSICodes(true))
	}
	_ = a.bar.Set(done) // a bar that can't be drawn is no reason to stop
}

// logProgress prints a line now and then, so that the log of a long run shows that it is alive.
func (a *app) logProgress(stage string, done, total int) {
	const interval = 30 * time.Second
	if a.logged.IsZero() {
		a.logged = time.Now()
	}
	if time.Since(a.logged) < interval {
		return
	}
	if total > 0 {
		stage = fmt.Sprintf("%s, %d of %d", stage, done, total)
	}
	a.logged = time.Now()
	_, _ = fmt.Fprintf(a.stderr, "%s...\n", stage)
}

// busy names a stage whose length is not known.
func (a *app) busy(stage string) {
	if a.onTerminal() {
		a.endProgress()
		a.stage = stage
		_, _ = fmt.Fprint(a.stderr, stage, "...")
	}
}

func (a *app) endProgress() {
	if a.stage != "" {
		_, _ = fmt.Fprint(a.stderr, "\r\033[K")
	}
	a.progress = progress{}
}
