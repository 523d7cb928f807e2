package backup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// mark tells the place that a node has shipped to from anything else at its path, such as a bare mount point.
type mark struct {
	Backup
	// progressFile is the node's for this place, and hasShipped says that it tells of a shipment.
	progressFile string
	hasShipped   bool

	mutex sync.Mutex
}

// markID is what both the node and the place keep.
type markID struct {
	ID string `json:"id"`
}

func (m *mark) file() string { return strings.TrimSuffix(m.progressFile, ".json") + ".mark" }

// check fails unless the place has the mark that the node knows. A node that knows none takes the place's, or makes one.
func (m *mark) check(ctx context.Context) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	marks, err := m.names(ctx, marksDir)
	if err != nil && !errors.Is(err, place.ErrNoRoot) {
		return err
	}
	known, err := statefile.Read[markID](m.file())
	switch {
	case err == nil && slices.Contains(marks, known.ID):
		return nil
	case err == nil:
		return m.notThePlace()
	case !errors.Is(err, fs.ErrNotExist):
		return err
	case len(marks) > 0:
		return statefile.Write(m.file(), markID{marks[0]})
	}
	return m.create(ctx)
}

func (m *mark) create(ctx context.Context) error {
	// A place that was written before there were marks is known by its contents.
	if m.hasShipped {
		names, err := m.names(ctx, generationsDir)
		if err != nil && !errors.Is(err, place.ErrNoRoot) {
			return err
		} else if len(names) == 0 {
			return m.notThePlace()
		}
	}
	id := markID{strings.ToLower(rand.Text())}
	if err := putValue(ctx, m.Backup, marksDir+id.ID, id); err != nil {
		return err
	}
	return statefile.Write(m.file(), id)
}

func (m *mark) notThePlace() error {
	return fmt.Errorf("%v is not the place that this node has shipped to; mount it, or to begin anew there, "+
		"stop the service and run: rm -f %s %s", m.Place, m.progressFile, m.file())
}
