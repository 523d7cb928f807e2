package ovsdb

import (
	"bufio"
	"bytes"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/pattern"
)

// MaxRecordSize is the longest record that a header may announce.
const MaxRecordSize = 8 << 30

const (
	maxHeaderSize = 128
	pageSize      = 4096
	bufferSize    = 256 << 10
)

var (
	// headerStart matches what is left of a header that was cut short.
	headerStart = pattern.Lazy(`^(O|OV|OVS|OVSD|OVSDB|OVSDB [A-Z]*( [0-9]*( [0-9a-fA-F]{0,40})?)?)$`)

	errTorn     = errors.New("the record is cut short")
	errChecksum = errors.New("the record fails its checksum")
)

// isEnd reports whether an error of recordLog.next only says that no whole record is left.
func isEnd(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, errTorn) }

// ioError is a failure of the disk, as opposed to a fault in the bytes read.
type ioError struct{ error }

func (e ioError) Unwrap() error { return e.error }

// markedReader wraps read failures in ioError, so that they keep their meaning
// on the way through the JSON decoder.
type markedReader struct{ io.ReaderAt }

func (r markedReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.ReaderAt.ReadAt(p, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		err = ioError{err}
	}
	return n, err
}

// recordLog walks a file's records: "OVSDB JSON <length> <sha1>\n", then that
// many bytes, which are one line of JSON.
type recordLog struct {
	file   io.ReaderAt
	in     *bufio.Reader
	offset int64 // of the next record
	end    int64
	format Format
	// held is the body of the record that is being read, if that fits the buffer. The two readers are for it.
	held          []byte
	first, second bytes.Reader
}

func newRecordLog(file io.ReaderAt, from, size int64) (*recordLog, error) {
	return newBufferedLog(file, from, size, bufferSize)
}

func newBufferedLog(file io.ReaderAt, from, size, buffer int64) (*recordLog, error) {
	file = markedReader{file}
	end, err := withoutPadding(file, size)
	if err != nil {
		return nil, err
	}
	length := max(end-from, 0)
	in := bufio.NewReaderSize(io.NewSectionReader(file, from, length), int(min(length+maxHeaderSize, buffer)))
	return &recordLog{file: file, in: in, offset: from, end: end}, nil
}

// withoutPadding returns the size of a file less the NUL bytes that end it,
// which is what a filesystem leaves of data that never reached the disk.
func withoutPadding(file io.ReaderAt, size int64) (int64, error) {
	// Mostly there are none, which the last byte shows.
	for block := make([]byte, 1); size > 0; block = slices.Grow(block[:0], pageSize)[:pageSize] {
		start := max(size-int64(len(block)), 0)
		n, err := file.ReadAt(block[:size-start], start)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		if data := bytes.TrimRight(block[:n], "\x00"); len(data) > 0 {
			return start + int64(len(data)), nil
		}
		size = start
	}
	return 0, nil
}

// isClustered looks at the start of a file.
func (l *recordLog) isClustered() bool {
	const magic = "OVSDB CLUSTER "
	start, _ := l.in.Peek(len(magic)) // the first record reports a failure
	return string(start) == magic
}

func (l *recordLog) skipTo(offset int64) {
	if offset > l.offset {
		l.offset = offset
		l.in.Reset(io.NewSectionReader(l.file, offset, max(l.end-offset, 0)))
	}
}

// next hands the next record's body to read, unless that is nil, and moves on if both it and the
// checksum pass. It returns io.EOF after the last record and errTorn for a last
// record that is cut short.
func (l *recordLog) next(read func(body io.Reader, start, length int64) error) error {
	start, length, want, err := l.header()
	if err != nil {
		return err
	}
	if length > l.end-start {
		return l.explainOverrun(length, l.end-start)
	}
	var sum [sha1.Size]byte
	var readErr, hashErr error
	switch {
	case length <= int64(l.in.Size()):
		l.held, hashErr = l.in.Peek(int(length))
		sum = sha1.Sum(l.held)
		if read != nil && hashErr == nil {
			l.first.Reset(l.held)
			readErr = read(&l.first, start, length)
		}
		_, _ = l.in.Discard(len(l.held)) // they are in the buffer
		l.held = nil
	case read == nil:
		sum, hashErr = sumOfBody(l.in, length)
	default:
		// A compacted database is one huge record: sum it on another core.
		awaitSum := l.sumAside(start, length)
		readErr = read(io.LimitReader(l.in, length), start, length)
		sum, hashErr = awaitSum()
	}
	switch {
	case hashErr != nil && !errors.Is(hashErr, io.EOF):
		return hashErr
	case !bytes.Equal(sum[:], want):
		return errChecksum
	case errors.Is(readErr, io.EOF):
		return errors.New("the record holds no JSON")
	case readErr != nil:
		return readErr
	}
	l.offset = start + length
	return nil
}

// again returns a second reader of the record that next is handing over.
func (l *recordLog) again(start, length int64) io.Reader {
	if l.held == nil {
		return io.NewSectionReader(l.file, start, length)
	}
	l.second.Reset(l.held)
	return &l.second
}

// sumOfBody returns io.EOF if the file has lost its end meanwhile.
func sumOfBody(in *bufio.Reader, length int64) (sum [sha1.Size]byte, err error) {
	hash := sha1.New()
	for length > 0 && err == nil {
		var part []byte
		part, err = in.Peek(int(min(length, int64(in.Size()))))
		hash.Write(part)
		_, _ = in.Discard(len(part)) // they are in the buffer
		length -= int64(len(part))
	}
	return [sha1.Size]byte(hash.Sum(nil)), err
}

func (l *recordLog) sumAside(start, length int64) (await func() ([sha1.Size]byte, error)) {
	var sum [sha1.Size]byte
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		sum, err = sumOfBody(bufio.NewReaderSize(io.NewSectionReader(l.file, start, length), bufferSize), length)
	}()
	return func() ([sha1.Size]byte, error) {
		<-done
		return sum, err
	}
}

func (l *recordLog) header() (start, length int64, sum []byte, err error) {
	if l.offset >= l.end {
		return 0, 0, nil, io.EOF
	}
	text, err := l.in.Peek(maxHeaderSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, 0, nil, err
	}
	format, digits, sum, size := splitHeader(text)
	if size == 0 {
		if len(text) < maxHeaderSize && headerStart().Match(text) {
			return 0, 0, nil, errTorn
		}
		return 0, 0, nil, errors.New("there is no OVSDB record header")
	}
	if l.format != "" && l.format != format {
		return 0, 0, nil, fmt.Errorf("a %s record stands in a %s file", format, l.format)
	}
	l.format = format
	length, err = strconv.ParseInt(string(digits), 10, 64)
	if err != nil || length > MaxRecordSize {
		return 0, 0, nil, fmt.Errorf("the record's length %s is beyond the file and the limit of %d", digits, MaxRecordSize)
	}
	n, err := l.in.Discard(size)
	return l.offset + int64(n), length, sum, err
}

// splitHeader returns a size of 0 unless the text begins with a header. A regular expression would take as long as a small record does.
func splitHeader(text []byte) (format Format, digits, sum []byte, size int) {
	line, _, isWhole := bytes.Cut(text, []byte("\n"))
	format = Standalone
	rest, isHeader := bytes.CutPrefix(line, []byte("OVSDB JSON "))
	if !isHeader {
		format = Clustered
		rest, isHeader = bytes.CutPrefix(line, []byte("OVSDB CLUSTER "))
	}
	digits, rest, _ = bytes.Cut(rest, []byte(" "))
	sum, err := hex.AppendDecode(nil, rest)
	hasLength := len(digits) > 0 && len(digits) <= 20 && len(bytes.TrimLeft(digits, "0123456789")) == 0
	hasSum := err == nil && len(sum) == sha1.Size
	if !isWhole || !isHeader || !hasLength || !hasSum {
		return "", nil, nil, 0
	}
	return format, digits, sum, len(line) + 1
}

// explainOverrun tells a torn write from a damaged length. A record's only
// newline is its last byte, so what is left of a torn one has none.
func (l *recordLog) explainOverrun(length, left int64) error {
	for {
		_, err := l.in.ReadSlice('\n')
		switch {
		case err == nil:
			return fmt.Errorf("the record's length %d is beyond the file, which has %d bytes left", length, left)
		case errors.Is(err, io.EOF):
			return errTorn
		case !errors.Is(err, bufio.ErrBufferFull):
			return err
		}
	}
}
