// Package process runs programs, and finds and watches daemons.
package process

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// systemDirs are searched after PATH, which may lack them under cron or sudo.
var systemDirs = []string{"/usr/sbin", "/usr/bin", "/sbin", "/bin"}

// Find returns the path of a program, looking in dirs, PATH and the system's
// directories. If there is none it returns the name, and false.
func Find(name string, dirs ...string) (string, bool) {
	var candidates []string
	for _, dir := range dirs {
		candidates = append(candidates, filepath.Join(dir, name))
	}
	candidates = append(candidates, name)
	for _, dir := range systemDirs {
		candidates = append(candidates, filepath.Join(dir, name))
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, true
		}
	}
	return name, false
}

// Runner runs a program to its end and returns its standard output.
type Runner func(ctx context.Context, program string, args ...string) ([]byte, error)

// Run is the Runner for real programs. No shell is involved.
func Run(ctx context.Context, program string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := command(ctx, program, args)
	cmd.Stderr, cmd.WaitDelay = &stderr, time.Second
	out, err := cmd.Output()
	return out, failure(ctx, program, stderr.Bytes(), err)
}

// Launch runs a program that leaves a daemon behind. The daemon gets its own
// session, because Pacemaker kills an action's whole process group, and a file
// for its output, because a pipe would break when the action ends.
func Launch(ctx context.Context, program string, args ...string) error {
	fd, err := unix.MemfdCreate("output", unix.MFD_CLOEXEC)
	if err != nil {
		return fmt.Errorf("capture the output of %s: %w", program, err)
	}
	output := os.NewFile(uintptr(fd), "output")
	defer output.Close()
	cmd := command(ctx, program, args)
	cmd.Stdout, cmd.Stderr, cmd.Dir = output, output, "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = cmd.Run()
	text, _ := io.ReadAll(io.NewSectionReader(output, 0, 1<<16)) // it only adorns the error
	return failure(ctx, program, text, err)
}

// Spawn starts a daemon in its own session, with no output, and does not wait for it.
func Spawn(path string, argv, env []string) error {
	cmd := exec.Cmd{Path: path, Args: argv, Env: env, Dir: "/", SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	if err := cmd.Start(); err != nil {
		return err
	}
	// A parent that lives on must not collect zombies.
	go cmd.Wait() //nolint:errcheck // the program reports its own failures
	return nil
}

func command(ctx context.Context, program string, args []string) *exec.Cmd {
	path, _ := Find(program) // starting it reports a missing program
	return exec.CommandContext(ctx, path, args...)
}

func failure(ctx context.Context, program string, output []byte, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if text := strings.TrimSpace(string(output)); text != "" {
		return fmt.Errorf("%s: %.400s (%w)", filepath.Base(program), text, err)
	}
	return fmt.Errorf("%s: %w", filepath.Base(program), err)
}
