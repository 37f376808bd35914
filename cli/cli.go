// Package cli is the qcompile command line. A program that calls [Main] with its own [Extensions] is the whole tool,
// with its operators, passes, observers and targets built in.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/printable"
	"github.com/qcompile/qcompile/metric"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/plan"
	"github.com/qcompile/qcompile/tune"
)

// Extensions adds to the command line. The zero value adds nothing.
type Extensions struct {
	// Ops, if not nil, takes the place of the standard operator set.
	Ops *graph.OpSet
	// Canonical, Balance and Lower, if not nil, take the place of the standard pipelines.
	Canonical, Balance, Lower passes.Pipeline
	// Observers and Targets can be chosen by name, with --observer and --target.
	Observers []calib.Observer
	Targets   []plan.Target
	// Metrics can be chosen by name, with --metric.
	Metrics []metric.Metric
}

// Main runs the process's arguments as a command, and exits with its status. An interrupt cancels the command.
func Main(extensions Extensions) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(garbagePercent(os.Args[1:]))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second interrupt ends the process at once
	os.Exit(Run(ctx, extensions, os.Args[1:], os.Stdout, os.Stderr))
}

// garbagePercent returns how much garbage a command may leave, as a share of the heap. That is mostly weights, which
// cost the collector nothing, so it can be little. But a decoder's graph and vocabulary are slow to scan, and someone is
// waiting for its first token.
func garbagePercent(args []string) int {
	if slices.Index(args, "generate") == 0 {
		return 50
	}
	return 10
}

// Run runs one command, and returns its exit status: 0 if it is done, 1 if it failed, and 2 for wrong usage.
func Run(ctx context.Context, extensions Extensions, args []string, stdout, stderr io.Writer) int {
	a := &app{Extensions: extensions, stdout: stdout, stderr: stderr}
	root := a.root()
	root.SetArgs(append([]string{}, args...))
	command, err := root.ExecuteContextC(ctx)
	a.endProgress()
	if err == nil {
		return 0
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = errors.New("interrupted; no output was changed")
	}
	if errors.Is(err, calib.ErrNoPreprocessing) {
		err = fmt.Errorf("%w; %s", err, preprocessingAdvice)
	}
	if errors.Is(err, calib.ErrColumns) {
		err = fmt.Errorf("%w; %s", err, columnAdvice)
	}
	_, _ = fmt.Fprintf(stderr, "qcompile: %s\n", printable.Text(err.Error()))
	if _, misused := errors.AsType[usageError](err); a.started && !misused {
		return 1
	}
	_, _ = fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", command.CommandPath())
	return 2
}

// An app is the state of one command.
type app struct {
	Extensions
	stdout, stderr io.Writer
	started        bool // the arguments have been accepted
	json           bool
	engine         engineFlags
	progress
}

// A usageError is a fault in the arguments that shows only once a command has started.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:           "qcompile COMMAND",
		Short:         "Quantize ONNX models to INT8, and run them",
		Example:       "  qcompile demo\n  qcompile quantize model.onnx --data samples -o int8.onnx",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE: func(c *cobra.Command, _ []string) error {
			c.SetOut(a.stderr)
			return errors.Join(c.Help(), errors.New("no command was given"))
		},
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetUsageFunc(usage)
	under(commonFlags, root.PersistentFlags(), func(flags *pflag.FlagSet) {
		flags.BoolVar(&a.json, "json", false, "print the result as JSON")
		flags.IntVar(&a.engine.threads, "threads", 0, "use at most `N` threads (default: all cores)")
	})
	under(expertFlags, root.PersistentFlags(), a.engine.register)
	root.AddCommand(a.demo(), a.quantize(), a.calibrate(), a.merge(), a.run(), a.compare(), a.bench(), a.inspect(),
		a.tune(), a.embed(), a.generate(), a.tokenize())
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Example = "  source <(qcompile completion bash)"
	}
	return root
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// A result is what a command prints: as JSON, or as text.
type result interface{ print(p *page) }

// A failing result is printed, and may then fail its command.
type failing interface{ failure() error }

// action returns the function that runs a command and prints its result.
func (a *app) action(do func(ctx context.Context, args []string) (result, error)) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		a.started = true
		output := command.Flags().Lookup("output")
		if output != nil && output.Changed && output.Value.String() == "" {
			return usagef("--output is empty")
		}
		if a.engine.threads < 0 {
			return usagef("--threads is %d, want 1 or more", a.engine.threads)
		}
		if err := a.engine.dumps.check(); err != nil {
			return err
		}
		var r result
		var err error
		if a.engine.tuning, err = readFile(a.engine.tuningFile, tune.Read); err == nil {
			r, err = do(command.Context(), args)
		}
		a.endProgress()
		a.engine.dumps.report(a.stderr)
		a.reportRewrites()
		if err != nil {
			return err
		}
		if err := a.print(r); err != nil {
			return err
		}
		if f, ok := r.(failing); ok {
			return f.failure()
		}
		return nil
	}
}
