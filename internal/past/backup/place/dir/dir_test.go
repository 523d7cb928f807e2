package dir

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place/filetree"
)

func TestHungDiskEndsEachCallAndHoldsFewThreads(t *testing.T) {
	s := &storage{path: t.TempDir(), calls: make(chan struct{}, maxCalls)}
	started, recovered := make(chan bool, 2*maxCalls), make(chan struct{})

	for range 2 * maxCalls {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		assert.ErrorIs(t, s.Do(ctx, func(filetree.Files) error {
			started <- true
			<-recovered
			return nil
		}), context.DeadlineExceeded)
		cancel()
	}

	assert.Len(t, started, maxCalls)
	close(recovered)
	assert.NoError(t, s.Do(t.Context(), filetree.Files.OpenRoot))
}
