package backup

import (
	"errors"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func TestObjectThatCannotBeReadBackDoesNotStopTheShipper(t *testing.T) {
	for name, failure := range map[string]error{"a bad sector": syscall.EIO, "a failing server": errors.New("500")} {
		t.Run(name, func(t *testing.T) {
			f := newBusyFile(t, 100, 0)
			f.run(3*shipInterval, shipInterval)
			f.place.failures = map[string]error{endOfChain(f).object: failure}
			f.audited = time.Time{}

			f.run(3*shipInterval, shipInterval)

			_, err := f.round(t.Context(), time.Minute)
			assert.Equal(t, name == "a failing server", errors.Is(err, errUnread), "a bad sector's bytes are shipped again")
			f.place.failures = nil
			assert.True(t, f.shipped() == testenv.ReadFile(t, f.journal.Path())) //nolint:testifylint // a diff would be megabytes
		})
	}
}

func endOfChain(f *busyFile) segment { return f.last().chain[len(f.last().chain)-1] }
