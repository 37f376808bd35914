package cli

import (
	"context"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/printable"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tune"
)

// engineFlags say how every command reads, rewrites and runs models.
type engineFlags struct {
	threads     int
	seed        uint64
	limits      graph.Limits
	zeroPadding bool
	tuningFile  string
	tuning      *tune.Tuning
	dumps       dumps
	maxRewrites int
	rewrites    *rewriteLimit // of the latest options, if there is a limit
}

func (e *engineFlags) register(flags *pflag.FlagSet) {
	most := graph.Limits{}.WithDefaults()
	flags.Uint64Var(&e.seed, "seed", 0, "seed the model's random operators with `N`")
	flags.BoolVar(&e.zeroPadding, "zero-padding", false, "skip padded tokens, and return zeros for them")
	flags.StringVar(&e.tuningFile, "tuning", "", "use the kernel choices in a `FILE` from 'qcompile tune'")
	flags.StringVar(&e.dumps.dir, "dump-passes", "", "write the graph after each pass into `DIR`")
	flags.IntVar(&e.maxRewrites, "max-rewrites", -1, "make only the first `N` rewrites, to bisect a bad one")
	flags.Lookup("max-rewrites").DefValue = "0" // so that the help shows none
	flags.Int64Var(&e.limits.TensorBytes, "max-tensor-bytes", most.TensorBytes, "allow `N` bytes in one tensor")
	flags.Int64Var(&e.limits.MemoryBytes, "max-memory-bytes", most.MemoryBytes, "allow `N` bytes in one run")
	flags.Int64Var(&e.limits.FoldBytes, "max-fold-bytes", most.FoldBytes, "allow `N` more bytes of constants")
	flags.Int64Var(&e.limits.LoopTrips, "max-loop-trips", most.LoopTrips, "allow `N` iterations of one loop")
	flags.IntVar(&e.limits.Nesting, "max-nesting", most.Nesting, "allow `N` levels of graphs and functions")
}

func (e *engineFlags) runtime() runtime.Options {
	return runtime.Options{Threads: e.threads, Limits: e.limits, Seed: e.seed}
}

func (a *app) read(path string) (*models.Model, error) {
	return models.Read(path, models.ReadOptions{Ops: a.Ops, Limits: a.engine.limits})
}

// options returns the library's options for one command.
func (a *app) options(ctx context.Context) qcompile.Options {
	e, watch := &a.engine, passes.Watch{}
	if e.dumps.dir != "" {
		watch.Verify = true
		watch.After = func(pass string, g *graph.Graph) error { return e.dumps.write(ctx, pass, g) }
	}
	if e.maxRewrites >= 0 {
		e.rewrites = &rewriteLimit{most: e.maxRewrites}
		watch.Allow = e.rewrites.allow
	}
	return qcompile.Options{
		Threads: e.threads, Limits: e.limits, Ops: a.Ops, Canonical: a.Canonical, Lower: a.Lower, Watch: watch,
		ZeroPadding: e.zeroPadding, Tuning: e.tuning, Seed: e.seed,
	}
}

// A rewriteLimit lets the first rewrites through.
type rewriteLimit struct {
	most, made int
	last       string
	reached    bool
}

func (l *rewriteLimit) allow(rule string, root *graph.Node) bool {
	if l.made == l.most {
		l.reached = true
		return false
	}
	l.made, l.last = l.made+1, fmt.Sprintf("; the last was rule %s at %v", rule, root)
	return true
}

// reportRewrites says what --max-rewrites let through, whether or not the command then failed.
func (a *app) reportRewrites() {
	if l := a.engine.rewrites; l != nil {
		outcome := "which is all of them"
		if l.reached {
			outcome = "and refused the rest"
		}
		_, _ = fmt.Fprintf(a.stderr, "Made %s, %s%s\n", count(l.made, "rewrite"), outcome, printable.Text(l.last))
	}
}
