package pcs

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var cleanEnv = slices.Concat([]string{
	"PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root", "LANG=C.UTF-8", buildEnv,
}, dockerEnv)

// buildEnv lets "podman build" run a program on a node, which has no cgroups.
const buildEnv = "BUILDAH_ISOLATION=chroot"

// namespace is a process in new namespaces that lives while its stdin is open.
type namespace struct {
	cmd   *exec.Cmd
	stdin io.WriteCloser
	enter []string // nsenter's options
}

func startNamespace(flags uintptr, enter []string, output *os.File, command ...string) (*namespace, error) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = cleanEnv, "/", output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: flags, Setsid: true}
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	return &namespace{cmd, stdin, enter}, nil
}

func (n *namespace) pid() string { return strconv.Itoa(n.cmd.Process.Pid) }

func (n *namespace) end() {
	if n != nil {
		_ = n.cmd.Process.Kill()
		_ = n.cmd.Wait()
	}
}

// run returns a command's output, with its stderr if it fails.
func (n *namespace) run(stdin io.Reader, command ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	defer cancel()
	var stderr strings.Builder
	args := slices.Concat([]string{"--target", n.pid()}, n.enter, []string{"--"}, command)
	cmd := exec.CommandContext(ctx, "nsenter", args...)
	cmd.Env, cmd.Stdin, cmd.Stderr, cmd.WaitDelay = cleanEnv, stdin, &stderr, time.Second
	out, err := cmd.Output()
	if err != nil {
		return string(out) + stderr.String(), fmt.Errorf("%.300s: %w\n%s%s", strings.Join(command, " "), err, out, &stderr)
	}
	return string(out), nil
}

// inside calls a function on a thread in the network namespace. Sockets that it opens stay there.
func (n *namespace) inside(call func() error) error {
	result := make(chan error, 1)
	go func() {
		// The thread is never unlocked, so it ends with this goroutine.
		runtime.LockOSThread()
		handle, err := os.Open("/proc/" + n.pid() + "/ns/net")
		if err == nil {
			defer handle.Close()
			err = unix.Setns(int(handle.Fd()), unix.CLONE_NEWNET)
		}
		if err == nil {
			err = call()
		}
		result <- err
	}()
	return <-result
}
