// Package resources lets a job say how its process is to use memory and threads. It shares a controller with the servers.
//
// Go's own variables GOGC, GOMEMLIMIT and GOMAXPROCS have the last word.
package resources

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

var isOwned atomic.Bool

// OwnProcess says that the process runs one job. Without that the other functions do nothing, since jobs would undo each other's settings.
func OwnProcess() { isOwned.Store(true) }

func maySet(variable string) bool { return isOwned.Load() && os.Getenv(variable) == "" }

// UseOneThread is for a job that mostly waits. Waking a second thread would cost it more than that saves.
func UseOneThread() {
	if maySet("GOMAXPROCS") {
		runtime.GOMAXPROCS(1)
	}
}

// timerSlack is how late the kernel may end a sleep. Go's runtime has a thread that looks at the others every 20 µs
// while any works, which in short bursts of work costs as much as the work.
const timerSlack = 2 * time.Millisecond

// threads counts the pieces of work for which a resident process uses all of them.
var threads struct {
	sync.Mutex
	isResident bool
	users      int
}

// StayResident is UseOneThread for a process that stays, and wakes often for little work. Call it before the work begins.
func StayResident() {
	threads.Lock()
	defer threads.Unlock()
	if threads.isResident || !maySet("GOMAXPROCS") {
		return
	}
	threads.isResident = true
	doLightWork()
	_, _, _ = syscall.AllThreadsSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, uintptr(timerSlack), 0) // it only saves CPU
}

// UseAllThreads is for a resident process's heavy or urgent work, until the function that it returns is called.
func UseAllThreads() (done func()) {
	countUsers(+1)
	return func() { countUsers(-1) }
}

func countUsers(change int) {
	threads.Lock()
	defer threads.Unlock()
	threads.users += change
	switch {
	case !threads.isResident:
	case threads.users == 0:
		doLightWork()
	default:
		runtime.SetDefaultGOMAXPROCS()
		SpareMemory()
	}
}

// doLightWork collects less often. Heavy work sets the peak, and a collection of a small heap would take a fifth of the CPU.
func doLightWork() {
	runtime.GOMAXPROCS(1)
	allowGarbage(100)
}

// SpareMemory keeps the heap close to what the job holds, for about a tenth of its time.
func SpareMemory() { allowGarbage(35) }

// SpareTime is for a job that holds little and makes little garbage, so that a collection finds nothing to free.
func SpareTime() { allowGarbage(200) }

func allowGarbage(percent int) {
	if maySet("GOGC") {
		debug.SetGCPercent(percent)
	}
}

// LimitToBuffers is for a job that passes data through buffers of some bytes in all. Only a limit has those go back
// to the system at once. The limit rises while the job holds more, such as a large cloud's rows, so the collector never thrashes.
func LimitToBuffers(bytes int64) {
	if maySet("GOMEMLIMIT") {
		allowGarbage(100)
		limit{least: bytes, garbagePercent: 50}.follow()
	}
}

// AimBelow is for a job whose steps each hold other rows. Near some bytes it collects more often, and gives back at once
// what the last step held. For a cloud that needs more, the limit rises as that of LimitToBuffers does.
func AimBelow(bytes int64) {
	if maySet("GOMEMLIMIT") {
		limit{least: bytes, garbagePercent: 15}.follow()
	}
}

// limit is some bytes, or what the job holds with room for garbage, whichever is more.
type limit struct{ least, garbagePercent int64 }

// follow sets it now, and again after each collection.
func (l limit) follow() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	held := int64(live[0].Value.Uint64())
	debug.SetMemoryLimit(max(l.least, held+held*l.garbagePercent/100))
	// The next collection frees this object. One with a pointer shares its memory with no other.
	runtime.AddCleanup(new(*byte), limit.follow, l)
}
