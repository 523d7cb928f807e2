package operand

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
	"golang.org/x/sys/unix"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
)

// search is one pass over an operand.
type search struct {
	Operand
	ctx    context.Context
	opener *Opener
	// limits is what is allowed, and left what remains of it.
	limits, left limits
	// target is the operand's name in the form that entries have, and met says that one had it.
	target string
	met    bool
	// buffers has one for each layer, since an archive can have a million entries.
	buffers []*bufio.Reader
}

// entry is a file on the way, at any depth.
type entry struct {
	name     string
	modified time.Time
	// path is set if these very bytes can be opened there.
	path   string
	layers int
	// size is what an archive announces for these very bytes.
	size int64
}

func newSearch(ctx context.Context, opener *Opener, target string) *search {
	limits := cmp.Or(opener.limits, defaultLimits)
	return &search{ctx: ctx, opener: opener, limits: limits, left: limits, target: target, buffers: make([]*bufio.Reader, limits.layers+1)}
}

func (s *search) root(name string) error {
	if name == Stdin {
		return s.pipe(name, func(w io.Writer) error {
			_, err := io.Copy(w, s.opener.Stdin)
			return err
		})
	}
	info, err := os.Stat(name)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		s.Searched, s.met = true, true
		return s.directory(strings.TrimRight(name, "/"))
	case info.Mode().IsRegular():
		return s.file(name, name)
	case info.Mode().Type() != fs.ModeNamedPipe:
		return fmt.Errorf("%s is not a file, a directory or a pipe", name)
	}
	return s.pipe(name, func(w io.Writer) error {
		fifo, err := os.Open(name)
		if err == nil {
			defer fifo.Close()
			_, err = io.Copy(w, fifo)
		}
		return err
	})
}

func (s *search) explainNothing(root string) error {
	if !s.met {
		return fmt.Errorf("%s holds no %s", root, strings.TrimPrefix(s.target, root+"/"))
	}
	return fmt.Errorf("%s holds no OVN Northbound or Southbound database", s.Name)
}

// pipe keeps what it reads, since another operand may name another member of it.
func (s *search) pipe(name string, copyTo func(io.Writer) error) error {
	s.Piped = true
	if s.opener.pipes[name] == "" {
		from, done := interruptible(s.ctx, copyTo)
		defer done()
		in, head, err := s.peek(from, 0)
		if kind := kindOf(head, true); err == nil && !kind.isRead() {
			return fmt.Errorf("%s is %s", name, kind)
		}
		var spooled string
		if err == nil {
			spooled, err = s.spool(in)
		}
		if err != nil {
			return located(name, err)
		}
		s.opener.pipes[name] = spooled
	}
	return s.file(name, s.opener.pipes[name])
}

// directory follows no link: in an unpacked report, one could lead to this host's own databases.
func (s *search) directory(dir string) error {
	var mount unix.Statfs_t
	if unix.Statfs(dir+"/", &mount) == nil && (mount.Type == unix.PROC_SUPER_MAGIC || mount.Type == unix.SYSFS_MAGIC) {
		return nil // reading some of the kernel's files has effects
	}
	if saved, err := snapshot.Open(dir + "/"); err == nil && dir == s.target && (saved.Has(ovn.NB) || saved.Has(ovn.SB)) {
		return s.snapshot(dir, saved)
	}
	children, err := os.ReadDir(dir + "/")
	for _, child := range children {
		name, fault := dir+"/"+child.Name(), s.count(dir)
		if fault == nil && child.IsDir() {
			fault = s.directory(name)
		} else if fault == nil && child.Type().IsRegular() {
			fault = s.file(name, name)
		}
		fault = s.skip(name, fault)
		if fault != nil {
			return fault
		}
	}
	return err
}

// snapshot holds the files to their manifest.
func (s *search) snapshot(dir string, saved snapshot.Snapshot) error {
	for _, db := range ovn.Both {
		db = db.In(saved.Copy.Interconnect)
		if !saved.Has(db) {
			continue
		}
		from, done := interruptible(s.ctx, saved.Stream(s.ctx, db))
		spooled, err := s.spool(from)
		done()
		if err != nil {
			return err
		}
		s.Databases = append(s.Databases, Database{dir + "/" + db.FileName() + ".gz", db.Name(), saved.Taken, spooled})
	}
	return nil
}

func (s *search) file(name, path string) error {
	file, info, err := ovsdb.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return s.stream(entry{name: name, modified: info.ModTime(), path: path}, file)
}

func (s *search) stream(e entry, from io.Reader) error {
	if e.layers > s.limits.layers {
		return located(e.name, pastLimit("%d layers of archive and compression", s.limits.layers))
	}
	in, head, err := s.peek(from, e.layers)
	if err != nil {
		return located(e.name, err)
	}
	named := e.name == s.target
	s.met = s.met || s.isWanted(e.name)
	kind := kindOf(head, named)
	// A crash can leave a database's file empty, or full of NULs.
	if named && e.path != "" && len(bytes.Trim(head, "\x00")) == 0 {
		kind = database
	}
	switch {
	case kind.isCompressed():
		return located(e.name, s.decompress(e, kind, in))
	case kind == tarball:
		s.Searched = s.Searched || s.isWanted(e.name)
		return located(e.name, s.archive(e, in))
	case !s.isWanted(e.name):
		return nil
	case kind == database:
		return located(e.name, s.keep(e, schemaOf(head), in))
	case named || kind == retyped:
		return namedError{fmt.Errorf("%s is %s", e.name, kind)}
	}
	return nil
}

func (s *search) peek(from io.Reader, layer int) (*bufio.Reader, []byte, error) {
	if s.buffers[layer] == nil {
		s.buffers[layer] = bufio.NewReaderSize(nil, headSize)
	}
	in := s.buffers[layer]
	in.Reset(from)
	head, err := in.Peek(headSize)
	if err == io.EOF {
		err = nil
	}
	return in, head, err
}

// maxZstdWindow is the most memory that the zstd program grants a file unasked.
const maxZstdWindow = 128 << 20

func (s *search) decompress(e entry, kind kind, packed io.Reader) (err error) {
	var plain io.Reader
	switch kind {
	case gzipped:
		plain, err = gzip.NewReader(packed)
	case xzipped:
		plain, err = xz.NewReader(packed)
	default:
		// On one core, the decoder starts nothing that must be closed.
		plain, err = zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	}
	if err != nil {
		return err
	}
	e.path, e.size, e.layers = "", 0, e.layers+1
	return s.stream(e, metered{s.ctx, plain, &s.left.unpacked, s.limits.errUnpacked()})
}

func (s *search) archive(e entry, in io.Reader) error {
	for members := tar.NewReader(in); ; {
		header, err := members.Next()
		if errors.Is(err, io.EOF) {
			// The compression's checksum comes last.
			_, err = io.Copy(io.Discard, in)
			return err
		}
		countErr := s.count(e.name)
		if err = cmp.Or(err, countErr); err != nil {
			return err
		}
		// A sparse file, such as lastlog, is far smaller than its size.
		if header.Typeflag == tar.TypeReg && header.PAXRecords["GNU.sparse.major"] == "" && header.Size > s.left.unpacked {
			return s.limits.errUnpacked()
		}
		member := entry{name: e.name + path.Clean("/"+header.Name), modified: header.ModTime, layers: e.layers + 1, size: header.Size}
		isFile := header.Typeflag == tar.TypeReg || header.Typeflag == tar.TypeGNUSparse
		if !isFile || !s.isWanted(member.name) && !strings.HasPrefix(s.target, member.name+"/") {
			continue
		}
		// As for tar itself, a later member takes the place of one with its name.
		s.Databases = slices.DeleteFunc(s.Databases, func(d Database) bool { return d.Name == member.name })
		if err := s.skip(member.name, s.stream(member, members)); err != nil {
			return err
		}
	}
}

// keep unpacks only the first candidate of each kind: with two, neither is read.
func (s *search) keep(e entry, schema string, in io.Reader) (err error) {
	switch {
	case e.name == s.target || isOVN(schema) && (s.opener.Interconnect || !isInterconnect(schema)):
	case schema == "":
		return errors.New("it is a database too damaged to tell whether it is NB or SB; name it to read it")
	default:
		return nil
	}
	if e.path == "" && !slices.ContainsFunc(s.Databases, func(d Database) bool { return d.Schema == schema }) {
		if e.size > s.limits.spool {
			return s.limits.errSpool()
		}
		e.path, err = s.spool(in)
		if err != nil {
			return err
		}
	}
	s.Databases = append(s.Databases, Database{e.name, schema, e.modified, e.path})
	return nil
}

func (s *search) isWanted(name string) bool {
	return name == s.target || strings.HasPrefix(name, s.target+"/")
}

func (s *search) count(in string) error {
	s.left.entries--
	if s.left.entries < 0 {
		return located(in, pastLimit("%d files and directories", s.limits.entries))
	} else if s.ctx.Err() != nil {
		return fatal{context.Cause(s.ctx)}
	}
	return nil
}

// skip lets a search go on past a file that was not asked for: reports are full of logs that were cut short.
func (s *search) skip(name string, err error) error {
	if err == nil || errors.As(err, new(fatal)) || name == s.target || !s.isWanted(name) {
		return err
	}
	s.Skipped = append(s.Skipped, err)
	return nil
}

// namedError is an error that names its file.
type namedError struct{ error }

func (p namedError) Unwrap() error { return p.error }

func located(name string, err error) error {
	switch {
	case err == nil || errors.As(err, new(namedError)):
		return err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return namedError{fmt.Errorf("%s is cut short; copy it again", name)}
	}
	return namedError{fmt.Errorf("%s: %w", name, err)}
}
