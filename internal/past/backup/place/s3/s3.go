// Package s3 keeps a backup in a bucket.
package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"iter"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
)

// The library's ten attempts would hide the cause behind the caller's deadline.
const attempts = 3

type bucket struct {
	config           place.Config
	prefix           string // empty, or ends with a slash
	client           *minio.Core
	transport        *http.Transport
	lacksIfNoneMatch atomic.Bool
}

// Put looks first, because some servers ignore If-None-Match. A writer without
// the right to look relies on that header alone.
func (b *bucket) Put(ctx context.Context, name string, data []byte) error {
	_, err := b.client.StatObject(ctx, b.config.Bucket, b.prefix+name, minio.StatObjectOptions{})
	if err == nil {
		return fs.ErrExist
	} else if status(err) == 0 {
		return explain(err)
	}
	isFree := status(err) == http.StatusNotFound

	for attempt := 1; ; attempt++ {
		conditional := !isFree || !b.lacksIfNoneMatch.Load()
		err = b.upload(ctx, name, data, conditional)
		switch {
		case err == nil || attempt == attempts:
			return explain(err)
		case status(err) == http.StatusNotImplemented && conditional && isFree:
			b.lacksIfNoneMatch.Store(true)
		case minio.ToErrorResponse(err).Code == "ConditionalRequestConflict":
			// Amazon says so while another write of the name is under way, which may yet fail.
			select {
			case <-time.After(minio.DefaultRetryUnit):
			case <-ctx.Done():
			}
		default:
			return explain(err)
		}
	}
}

func (b *bucket) Add(ctx context.Context, name string, data []byte) error {
	return explain(b.upload(ctx, name, data, false))
}

// upload sends one request, since a failed multipart upload leaves parts to
// delete. Both sums let the server refuse a damaged body; Object Lock needs the MD5.
func (b *bucket) upload(ctx context.Context, name string, data []byte, conditional bool) error {
	// This option only switches off signing in chunks, which not every server knows.
	options := minio.PutObjectOptions{DisableContentSha256: true}
	if conditional {
		options.SetMatchETagExcept("*")
	}
	md5Sum, sha256Sum := md5.Sum(data), sha256.Sum256(data)
	_, err := b.client.PutObject(ctx, b.config.Bucket, b.prefix+name, bytes.NewReader(data), int64(len(data)),
		base64.StdEncoding.EncodeToString(md5Sum[:]), hex.EncodeToString(sha256Sum[:]), options)
	return err
}

func (b *bucket) Get(ctx context.Context, name string, limit int64) ([]byte, error) {
	body, info, _, err := b.client.GetObject(ctx, b.config.Bucket, b.prefix+name, minio.GetObjectOptions{})
	if err != nil {
		return nil, explain(err)
	}
	defer body.Close()
	if info.Size >= 0 {
		return place.ReadAll(body, info.Size, limit)
	}
	// A proxy may leave out the length.
	data, err := io.ReadAll(http.MaxBytesReader(nil, body, min(limit, place.MaxSize)))
	if errors.As(err, new(*http.MaxBytesError)) {
		return nil, place.ErrTooLarge
	} else if err != nil {
		return nil, err
	}
	return data, nil
}

func (b *bucket) List(ctx context.Context, prefix string) iter.Seq2[place.Object, error] {
	return func(yield func(place.Object, error) bool) {
		ctx, emptyPages, stop := boundEmptyPages(ctx)
		defer stop()
		options := minio.ListObjectsOptions{Prefix: b.prefix + prefix, Recursive: true, FetchOwner: new(false)}
		for entry := range b.client.ListObjectsIter(ctx, b.config.Bucket, options) {
			if ctx.Err() != nil {
				break
			} else if entry.Err != nil {
				yield(place.Object{}, explain(entry.Err))
				return
			}
			emptyPages.Store(0)
			var object place.Object
			if name, isOurs := strings.CutPrefix(entry.Key, b.prefix); isOurs {
				object = place.Object{Name: name, Size: entry.Size}
			}
			if !yield(object, nil) {
				return
			}
		}
		if err := context.Cause(ctx); err != nil {
			yield(place.Object{}, err)
		}
	}
}

// Delete falls back on a request for each, since not every server takes a batch, and that tells the cause of a refusal.
func (b *bucket) Delete(ctx context.Context, names ...string) error {
	if len(names) > 1 && b.deletesBatch(ctx, names) {
		return ctx.Err()
	}
	for _, name := range names {
		if err := b.delete(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (b *bucket) deletesBatch(ctx context.Context, names []string) bool {
	objects := make([]minio.ObjectInfo, len(names))
	for i, name := range names {
		objects[i].Key = b.prefix + name
	}
	results, err := b.client.RemoveObjectsWithIter(ctx, b.config.Bucket, slices.Values(objects), minio.RemoveObjectsOptions{})
	if err != nil {
		return false
	}
	return !slices.ContainsFunc(slices.Collect(results), func(result minio.RemoveObjectResult) bool { return result.Err != nil })
}

func (b *bucket) delete(ctx context.Context, name string) error {
	err := explain(b.client.RemoveObject(ctx, b.config.Bucket, b.prefix+name, minio.RemoveObjectOptions{}))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (b *bucket) Close() error {
	b.transport.CloseIdleConnections()
	return nil
}

func (b *bucket) String() string { return b.config.String() }
