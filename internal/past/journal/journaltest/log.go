package journaltest

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
)

// Log is an events.Log that writes to a test's own, and keeps what it was told.
type Log struct {
	T     testing.TB
	mutex sync.Mutex
	text  strings.Builder
}

// Infof logs a line.
func (l *Log) Infof(format string, args ...any) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.T.Logf(format, args...)
	fmt.Fprintf(&l.text, format+"\n", args...)
}

// Warnf logs a line.
func (l *Log) Warnf(format string, args ...any) { l.Infof(format, args...) }

func (l *Log) String() string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.text.String()
}

// Record logs a line.
func (l *Log) Record(_ events.Kind, _ any, format string, args ...any) { l.Infof(format, args...) }
