package filetree

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"path"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
)

// List reads each directory in a call of its own, so that the caller's loop holds no connection.
func (t *tree) List(ctx context.Context, prefix string) iter.Seq2[place.Object, error] {
	return func(yield func(place.Object, error) bool) {
		for pending := []string{path.Dir(prefix)}; len(pending) > 0; {
			dir := pending[len(pending)-1]
			pending = pending[:len(pending)-1]
			entries, err := inRoot(ctx, t, func(files Files) ([]fs.FileInfo, error) { return readDir(files, dir) })
			if err != nil {
				yield(place.Object{}, err)
				return
			}
			for _, entry := range entries {
				name := strings.TrimPrefix(dir+"/"+entry.Name(), "./")
				// Whatever is no object goes without a name, and so counts towards the bound.
				var object place.Object
				if entry.Mode().IsRegular() {
					object = place.Object{Name: name, Size: entry.Size()}
				} else if entry.IsDir() && strings.HasPrefix(name, prefix) && place.CheckName(name) == nil {
					pending = append(pending, name)
				}
				if !yield(object, nil) {
					return
				}
			}
		}
	}
}

// readDir takes a missing directory for an empty one, since Delete removes those.
func readDir(files Files, dir string) (entries []fs.FileInfo, err error) {
	if dir == "." {
		return files.ReadDir(dir)
	}
	info, err := lookUp(files, dir)
	if err == nil && info.IsDir() {
		entries, err = files.ReadDir(dir)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}
