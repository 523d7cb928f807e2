// Package backup keeps the journal in another place, and restores from there.
//
// Nothing in a place is ever rewritten, and each journal has its own names, so
// nodes need no coordination and a wipe cannot replace the good past.
package backup

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"filippo.io/age"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/parallel"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/versioned"
)

// The directories of a place. Another format would take another root.
const (
	generationsDir = "v1/generations/"
	segmentsDir    = "v1/segments/"
	notesDir       = "v1/notes/"
	verifiedDir    = "v1/verified/"
	marksDir       = "v1/marks/"
)

// callTimeout bounds the transfer of one object, and listTimeout one listing.
const callTimeout, listTimeout = time.Minute, 10 * time.Minute

// Backup is a place, with the keys for what is in it.
type Backup struct {
	Place place.Place
	// IsMountable says that another directory can come to be at the place's path.
	IsMountable bool
	// Own is the lineage of the cloud for which it is read, or "" if there is none.
	Own guard.Lineage
	// Recipients are those to whom segments are encrypted, and Identities open them.
	Recipients []age.Recipient
	Identities []age.Identity
	// Config is the file of settings, unless that is the usual one. NamesKey says that it has an identity.
	Config   string
	NamesKey bool
}

// expectsEncryption reports whether the operator has named a key of either kind.
func (b Backup) expectsEncryption() bool { return len(b.Recipients)+len(b.Identities) > 0 }

// label is a frame that zstd passes over. It ties an object's contents to its name.
func label(name string) []byte {
	const skippableFrame = 0x184d2a50
	return append(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, skippableFrame), uint32(len(name))), name...)
}

func (b Backup) encrypt(object []byte) ([]byte, error) {
	if len(b.Recipients) == 0 {
		return object, nil
	}
	encrypted := bytes.NewBuffer(make([]byte, 0, len(object)+4096))
	w, err := age.Encrypt(encrypted, b.Recipients...)
	if err != nil {
		return nil, err
	}
	if _, err := w.Write(object); err != nil {
		return nil, err
	}
	err = w.Close()
	return encrypted.Bytes(), err
}

// Fault is an object that is missing, or is not what was written. Any other error says nothing about the backup.
type Fault struct {
	Object string `json:"object"`
	Cause  string `json:"cause"`
}

func (f *Fault) Error() string { return f.Object + ": " + f.Cause }

// load returns an object as it is stored.
func (b Backup) load(ctx context.Context, name string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	object, err := b.Place.Get(ctx, name, 2*journal.SegmentSize)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, &Fault{name, "it is missing"}
	case errors.Is(err, syscall.EIO):
		return nil, &Fault{name, "its disk cannot read it"}
	case errors.Is(err, place.ErrTooLarge):
		return nil, &Fault{name, "it is larger than any that is written"}
	}
	return object, err
}

// get returns the compressed contents of an object that has some label.
func (b Backup) get(ctx context.Context, name, labelled string) (packed []byte, isEncrypted bool, err error) {
	object, err := b.load(ctx, name)
	isEncrypted = bytes.HasPrefix(object, []byte("age-encryption.org/"))
	if err == nil && isEncrypted {
		object, err = b.decrypt(name, object)
	}
	if err != nil {
		return nil, false, err
	}
	packed, isIt := bytes.CutPrefix(object, label(labelled))
	if !isIt {
		return nil, false, &Fault{name, "it was altered, or is another object"}
	}
	return packed, isEncrypted, nil
}

func (b Backup) decrypt(name string, object []byte) ([]byte, error) {
	if len(b.Identities) == 0 {
		return nil, errors.New("the backup is encrypted; give its key with --identity FILE")
	}
	r, err := age.Decrypt(bytes.NewReader(object), b.Identities...)
	if err == nil {
		object, err = io.ReadAll(r)
	}
	if errors.As(err, new(*age.NoIdentityMatchError)) {
		return nil, &Fault{name, "it is encrypted to another key than that of --identity"}
	} else if err != nil {
		return nil, &Fault{name, "it was altered or cut short"}
	}
	return object, nil
}

// putValue does not encrypt. Only segments hold rows, and the rest stays readable to a host that prunes and has no key.
// It takes a name that exists for its own earlier attempt, since a name always stands for the same contents.
func putValue[T any](ctx context.Context, b Backup, name string, value T) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := b.Place.Put(ctx, name, journal.Compress(label(name), []byte(versioned.Encode(value))))
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func getValue[T any](ctx context.Context, b Backup, name string) (value T, err error) {
	packed, _, err := b.get(ctx, name, name)
	if err != nil {
		return value, err
	}
	text, err := journal.Decompress(packed)
	if err == nil {
		value, err = versioned.Decode[T](string(text))
	}
	if errors.Is(err, versioned.ErrNewer) {
		return value, fmt.Errorf("%s: %w", name, err)
	} else if err != nil {
		return value, &Fault{name, "it was altered or cut short"}
	}
	return value, nil
}

// objects lists what is under a prefix, without that, in order.
func (b Backup) objects(ctx context.Context, prefix string) (objects []place.Object, err error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	for object, err := range b.Place.List(ctx, prefix) {
		if err != nil {
			return nil, err
		}
		object.Name = strings.TrimPrefix(object.Name, prefix)
		objects = append(objects, object)
	}
	slices.SortFunc(objects, func(a, b place.Object) int { return strings.Compare(a.Name, b.Name) })
	return objects, nil
}

func (b Backup) names(ctx context.Context, prefix string) (names []string, err error) {
	objects, err := b.objects(ctx, prefix)
	for _, object := range objects {
		names = append(names, object.Name)
	}
	return names, err
}

// deletionBatch is few enough for a place that deletes one by one to answer in time.
const deletionBatch = 64

// removeInOrder begins on each group of objects once the one before it is gone.
func (b Backup) removeInOrder(ctx context.Context, groups ...[]string) error {
	for _, names := range groups {
		batches := slices.Collect(slices.Chunk(names, deletionBatch))
		err := inParallel(ctx, len(batches), func(ctx context.Context, i int) error {
			ctx, cancel := context.WithTimeout(ctx, callTimeout)
			defer cancel()
			return b.Place.Delete(ctx, batches[i]...)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// transfers is how many objects are fetched or deleted at a time.
const transfers = 16

// inParallel stops at the first failure.
func inParallel(ctx context.Context, n int, step func(ctx context.Context, i int) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var next atomic.Int64
	err := parallel.Do(slices.Repeat([]func() error{func() error {
		for i := int(next.Add(1)) - 1; i < n && ctx.Err() == nil; i = int(next.Add(1)) - 1 {
			if err := step(ctx, i); err != nil {
				cancel(err)
			}
		}
		return nil
	}}, min(n, transfers))...)
	return cmp.Or(err, context.Cause(ctx))
}
