package snapshot

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func keeperIn(dir string) Local {
	layout := ovn.Layout{DBDir: dir, RunDir: dir, DataDir: dir}
	servers := &daemon.Servers{Files: dbfile.Files{Layout: layout}}
	return Local{Servers: servers, Retention: Retention{2, 1 << 30}, Mounts: func() Mounts { return Mounts{} }}
}

// TestMain doubles as the process that gets killed.
func TestMain(m *testing.M) {
	operation, ctx := os.Getenv("VICTIM_OPERATION"), context.Background()
	if operation == "" {
		os.Exit(m.Run())
	}
	keeper := keeperIn(os.Getenv("VICTIM_DIR"))
	save := func(ctx context.Context) error {
		_, err := keeper.Save(ctx, BeforeRestore)
		return err
	}
	// The parent judges by the files.
	switch operation {
	case "snapshot":
		_, _ = keeper.Save(ctx, Manual)
	case "restore":
		_ = keeper.Restore(ctx, keeper.List()[0], ovn.Pair[bool]{true, true}, save)
	case "conversion":
		_ = keeper.Servers.PrepareToServe(ctx, save)
	}
}

// changesDisk lists the system calls that can be a step of a write.
var changesDisk = []uint64{
	unix.SYS_WRITE, unix.SYS_COPY_FILE_RANGE, unix.SYS_FSYNC, unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2,
	unix.SYS_LINKAT, unix.SYS_UNLINKAT, unix.SYS_MKDIRAT,
}

// killAtStep runs an operation, and kills it as it enters its nth step. It
// reports false if the operation ended first.
func killAtStep(t *testing.T, operation, dir string, step int) (killed bool) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	victim := exec.Command(os.Args[0])
	victim.Env = append(os.Environ(), "VICTIM_OPERATION="+operation, "VICTIM_DIR="+dir, "GORACE=atexit_sleep_ms=0")
	victim.SysProcAttr = &syscall.SysProcAttr{Ptrace: true, Setpgid: true}
	require.NoError(t, victim.Start())
	for pid := victim.Process.Pid; ; {
		var status unix.WaitStatus
		thread, err := unix.Wait4(-pid, &status, unix.WALL, nil)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		require.NoError(t, err)
		signal := 0
		switch {
		case !status.Stopped() && thread == pid:
			return killed
		case !status.Stopped():
			continue
		case status.StopSignal() == unix.SIGTRAP|0x80:
			if entersStep(thread) {
				if step--; step == 0 {
					killed = unix.Kill(-pid, unix.SIGKILL) == nil
				}
			}
		case status.StopSignal() == unix.SIGTRAP || status.StopSignal() == unix.SIGSTOP:
			_ = unix.PtraceSetOptions(thread, unix.PTRACE_O_TRACESYSGOOD|unix.PTRACE_O_TRACECLONE|unix.PTRACE_O_EXITKILL)
		default:
			signal = int(status.StopSignal())
		}
		_ = unix.PtraceSyscall(thread, signal) // a killed thread has gone
	}
}

func entersStep(thread int) bool {
	var info [88]byte // struct ptrace_syscall_info
	_, _, _ = unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GET_SYSCALL_INFO,
		uintptr(thread), uintptr(len(info)), uintptr(unsafe.Pointer(&info)), 0, 0)
	return info[0] == unix.PTRACE_SYSCALL_INFO_ENTRY && slices.Contains(changesDisk, binary.NativeEndian.Uint64(info[24:]))
}

// state describes the copy as the next action would find it.
func state(t *testing.T, keeper Local) string {
	survey, err := keeper.Servers.Survey(t.Context())
	require.NoError(t, err)
	return fmt.Sprint(survey.Copy.Fingerprint(), survey.Copy.Counts, survey.Copy.Schemas, survey.Copy.Restored, survey.Copy.Damage)
}

func TestKillAtAnyStepLeavesTheOldStateOrTheNew(t *testing.T) {
	testenv.NeedOVN(t)
	template := t.TempDir()
	for db, schema := range map[string]string{"nb": testenv.NBSchema, "sb": testenv.SBSchema} {
		newer := testenv.SchemaFile(t, schema, "99.0.0", testenv.AddColumn)
		testenv.WriteFile(t, filepath.Join(template, "ovn-"+db+".ovsschema"), testenv.ReadFile(t, newer))
	}
	for _, switches := range []int{18, 19, 20} {
		_, err := keeperIn(template).Save(t.Context(), Manual)
		require.NoError(t, err)
		testenv.Cloud(t, template, 1, switches)
	}
	fresh := func() (string, Local) {
		dir := testenv.Dir(t)
		require.NoError(t, os.CopyFS(dir, os.DirFS(template)))
		return dir, keeperIn(dir)
	}

	for _, operation := range []string{"snapshot", "restore", "conversion"} {
		t.Run(operation, func(t *testing.T) {
			dir, keeper := fresh()
			before := state(t, keeper)
			require.False(t, killAtStep(t, operation, dir, -1))
			after := state(t, keeper)
			require.Equal(t, operation == "snapshot", before == after)
			require.Equal(t, 20, keeper.List()[0].Copy.Counts.Ports)

			step := 1
			for dir, keeper := fresh(); killAtStep(t, operation, dir, step); dir, keeper = fresh() {
				now, snapshots := state(t, keeper), keeper.List()
				require.Contains(t, []string{before, after}, now, "step %d", step)
				require.True(t, now == before || snapshots[0].Copy.Counts.Ports == 20, "step %d replaced an unsaved copy", step)
				for _, snapshot := range snapshots {
					require.NoError(t, snapshot.Verify(t.Context()), "step %d", step)
				}
				_, faults := keeper.Stores()[0].List()
				require.Empty(t, faults, "step %d", step)
				step++
			}
			t.Logf("killed at each of %d steps", step-1)
			assert.Greater(t, step, 10)
		})
	}
}

func TestFullDiskLeavesNoHalfOfASnapshot(t *testing.T) {
	testenv.NeedOVN(t)
	testenv.NeedRoot(t)
	dir := testenv.Dir(t)
	keeper := keeperIn(dir)
	keeper.Servers.Layout.DataDir, keeper.Dir = filepath.Dir(testenv.NBSchema), t.TempDir()
	testenv.Cloud(t, dir, 1, 200)
	// The mount lives in a namespace of this thread, and ends with it.
	runtime.LockOSThread()
	require.NoError(t, unix.Unshare(unix.CLONE_NEWNS))
	require.NoError(t, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	require.NoError(t, unix.Mount("tmpfs", keeper.Dir, "tmpfs", 0, "size=64k"))
	defer unix.Unmount(keeper.Dir, 0) //nolint:errcheck // the directory's removal would fail

	_, err := keeper.Save(t.Context(), AtStop)

	assert.ErrorContains(t, err, "64 kB free")
	assert.Empty(t, keeper.List())
}
