package cli

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/qcompile/qcompile"
)

// An ending decides how a quantization stops early. An interrupt before the search cancels it, since there is nothing to
// lose. During the search it only hurries it, as the time limit does, so that a model is still written.
type ending struct {
	interrupted context.Context
	cancel      context.CancelFunc
	stopCancel  func() bool // keeps an interrupt from cancelling, unless it has already
	deadline    time.Time   // zero if there is none
}

// newEnding returns the context to work in. The limit is 0 if there is none.
func newEnding(interrupted context.Context, limit time.Duration) (context.Context, *ending) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(interrupted))
	e := &ending{interrupted: interrupted, cancel: cancel, stopCancel: context.AfterFunc(interrupted, cancel)}
	if limit > 0 {
		e.deadline = time.Now().Add(limit)
	}
	return ctx, e
}

// watch sets the options' Hurry, and listens to their Progress.
func (e *ending) watch(o *qcompile.QuantizeOptions, stderr io.Writer) {
	progress, searching := o.Progress, false
	o.Progress = func(stage string, done, total int) {
		switch {
		case searching:
		case e.interrupted.Err() != nil:
			e.cancel() // at once, where AfterFunc would leave it to another goroutine
		case stage == qcompile.SearchStage:
			searching = e.stopCancel()
		}
		progress(stage, done, total)
	}
	announce := sync.OnceFunc(func() {
		_, _ = fmt.Fprintln(stderr, "\nInterrupted: finishing with a plan that is within budget. Interrupt again to quit.")
	})
	o.Hurry = func() bool {
		if searching && e.interrupted.Err() != nil {
			announce()
			return true
		}
		return !e.deadline.IsZero() && time.Now().After(e.deadline)
	}
}

func (e *ending) release() {
	e.stopCancel()
	e.cancel()
}
