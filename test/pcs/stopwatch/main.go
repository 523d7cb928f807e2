// Command stopwatch runs a program, and prints its exit code, its wall time in
// nanoseconds, its peak memory in kB, and 1 if it ran other programs. It is
// static and small, so that it works in a container and adds to neither figure.
package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func main() {
	cmd := exec.Command(os.Args[1], os.Args[2:]...)
	start := time.Now()
	if err := cmd.Start(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	const options = unix.WEXITED | unix.WNOWAIT
	// Until it is reaped, /proc still shows the page faults of the children that it waited for.
	for unix.Waitid(unix.P_PID, cmd.Process.Pid, new(unix.Siginfo), options, nil) == unix.EINTR { //nolint:revive // it only retries
	}
	elapsed := time.Since(start)
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", cmd.Process.Pid))
	forked := 0
	if strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))[8] != "0" {
		forked = 1
	}
	_ = cmd.Wait()
	fmt.Println(cmd.ProcessState.ExitCode(), elapsed.Nanoseconds(), cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss, forked)
}
