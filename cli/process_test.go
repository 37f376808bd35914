//go:build linux

package cli_test

import (
	"maps"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/cli"
)

// mishaps are what can befall a process in the middle of its work.
var mishaps = map[string]func() error{
	"interrupt": func() error { return syscall.Kill(os.Getpid(), syscall.SIGINT) },
	"kill":      func() error { return syscall.Kill(os.Getpid(), syscall.SIGKILL) },
	"full disk": func() error { return syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1000, Max: 1000}) },
}

func TestMishapsLeaveTheEarlierOutput(t *testing.T) {
	const quantize = "quantize model.onnx --data samples -o out.onnx --external-data --save-plan plan.json"
	if name := os.Getenv("MISHAP"); name != "" {
		t.Chdir(os.Getenv("FOLDER"))
		suffer(t, mishaps[name], quantize)
	}
	self, err := os.Executable()
	check(t, err)
	home, err := os.Getwd()
	check(t, err)
	enter(t, classifier)
	folder, err := os.Getwd()
	check(t, err)
	do(t, quantize+" --target vnni")
	before := tree(t)
	for name, want := range map[string]string{
		"interrupt": "interrupted", "kill": "^$", "full disk": "writing out.onnx",
	} {
		child := exec.CommandContext(t.Context(), self, "-test.run", t.Name())
		child.Dir, child.Env = home, append(os.Environ(), "MISHAP="+name, "FOLDER="+folder)
		said, err := child.CombinedOutput()
		matches(t, string(said), want)
		if err == nil || !maps.Equal(before, tree(t)) {
			t.Errorf("%s: the command succeeded, or changed the folder: %v", name, err)
		}
	}
}

// suffer makes this process the command, which meets the mishap once calibration is over.
func suffer(t *testing.T, mishap func() error, line string) {
	once := sync.OnceFunc(func() {
		check(t, mishap())
		time.Sleep(200 * time.Millisecond) // a signal arrives in its own time
	})
	observer := calib.Observer{Name: "watch", Range: func(_ string, s *calib.Stats) calib.Range {
		once()
		return s.Range()
	}}
	os.Args = strings.Fields("qcompile " + line + " --observer watch")
	cli.Main(cli.Extensions{Observers: []calib.Observer{observer}})
}
