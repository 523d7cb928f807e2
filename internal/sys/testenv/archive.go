package testenv

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
	"github.com/ulikunitz/xz"
)

// Tar returns an archive of files, given as a name and its contents in turn.
func Tar(t testing.TB, files ...string) string {
	t.Helper()
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for i := 0; i < len(files); i += 2 {
		require.NoError(t, w.WriteHeader(&tar.Header{Name: files[i], Mode: 0o644, Size: int64(len(files[i+1]))}))
		_, err := w.Write([]byte(files[i+1]))
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return archive.String()
}

// Gzip compresses a file's contents.
func Gzip(t testing.TB, contents string) string {
	return pack(t, contents, func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil })
}

// XZ compresses a file's contents.
func XZ(t testing.TB, contents string) string { return pack(t, contents, xz.NewWriter) }

// Zstd compresses a file's contents.
func Zstd(t testing.TB, contents string) string {
	return pack(t, contents, func(w io.Writer) (*zstd.Encoder, error) { return zstd.NewWriter(w) })
}

func pack[W io.WriteCloser](t testing.TB, contents string, open func(io.Writer) (W, error)) string {
	var packed bytes.Buffer
	w, err := open(&packed)
	require.NoError(t, err)
	_, err = io.WriteString(w, contents)
	require.NoError(t, errors.Join(err, w.Close()))
	return packed.String()
}
