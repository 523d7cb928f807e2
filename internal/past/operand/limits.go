package operand

import (
	"context"
	"fmt"
	"io"
	"os"
)

// limits bounds the work on one operand. A plain file is read in place, whatever its size.
type limits struct {
	spool    int64 // the bytes of one unpacked database, or of a pipe
	unpacked int64 // the bytes that come out of all compression
	layers   int   // of compression and of tar, around one file
	entries  int   // of all directories and archives
}

var defaultLimits = limits{spool: 2 << 30, unpacked: 16 << 30, layers: 8, entries: 1_000_000}

// fatal ends a search, whereas a file that cannot be read is only skipped.
type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

func pastLimit(format string, args ...any) error {
	return fatal{fmt.Errorf("past the limit of "+format+"; unpack it yourself, and name the database's file", args...)}
}

func (l limits) errSpool() error {
	return pastLimit("%d MiB for one unpacked database or a pipe", l.spool>>20)
}

func (l limits) errUnpacked() error { return pastLimit("%d MiB unpacked", l.unpacked>>20) }

// metered stops a reader when the context ends, or when it has used up what is left.
type metered struct {
	ctx      context.Context
	from     io.Reader
	left     *int64
	exceeded error
}

func (m metered) Read(p []byte) (int, error) {
	if m.ctx.Err() != nil {
		return 0, fatal{context.Cause(m.ctx)}
	}
	n, err := m.from.Read(p)
	*m.left -= int64(n)
	if *m.left < 0 {
		return 0, m.exceeded
	}
	return n, err
}

// spoolWriter tells a full disk from a fault of what is being copied.
type spoolWriter struct{ file *os.File }

func (w spoolWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	if err != nil {
		err = errNoSpool(err)
	}
	return n, err
}

func errNoSpool(cause error) error {
	return fatal{fmt.Errorf("%w; set TMPDIR to a directory that has room for the unpacked database", cause)}
}

// spool copies a stream into a file that has no name, which the kernel frees
// however this process ends. It returns a path that opens the file.
func (s *search) spool(from io.Reader) (string, error) {
	file, err := os.CreateTemp("", "ovndb-ocf-")
	if err == nil {
		s.opener.spools = append(s.opener.spools, file)
		err = os.Remove(file.Name())
	}
	if err != nil {
		return "", errNoSpool(err)
	}
	_, err = io.Copy(spoolWriter{file}, metered{s.ctx, from, new(s.limits.spool), s.limits.errSpool()})
	return fmt.Sprintf("/proc/self/fd/%d", file.Fd()), err
}

// interruptible reads from a pipe until the context ends, even if its writer is silent or never comes.
func interruptible(ctx context.Context, copyTo func(io.Writer) error) (r io.Reader, done func()) {
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(copyTo(writer)) }()
	stop := context.AfterFunc(ctx, func() { writer.CloseWithError(fatal{context.Cause(ctx)}) })
	return reader, func() {
		stop()
		reader.Close()
	}
}
