package node

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup"
)

func TestFailedQuestionKeepsTheCloudThatAnOverlappingOneFound(t *testing.T) {
	stores := []string{filepath.Join(t.TempDir(), "store")}
	second := make(chan error)

	_, err := AskPlace(t.Context(), stores, "place", func(context.Context) (*guard.Saved, error) {
		go func() {
			silent := func(context.Context) (*guard.Saved, error) { return nil, errors.New("silent") }
			_, err := AskPlace(t.Context(), stores, "place", silent)
			second <- err
		}()
		time.Sleep(100 * time.Millisecond) // the second question waits for the lock
		return &guard.Saved{Kind: guard.InBackup, Name: "cloud"}, nil
	})

	require.NoError(t, err)
	require.NoError(t, <-second)
	assert.NotNil(t, backup.ReadFinding(stores).Cloud)
}
