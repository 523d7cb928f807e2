package ovsdb

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/pattern"
)

// MaxNesting is the deepest JSON that a record may hold. Real files reach 9.
const MaxNesting = 32

// scanner reads JSON from a stream for a caller that knows the shape to expect.
// A general decoder spends two thirds of its time on keeping track of that shape,
// and an election waits for this. A fuzz test holds the two to the same grammar.
//
// The first failure sticks, and every later call does nothing.
type scanner struct {
	in     io.Reader
	buf    []byte
	at     int
	passed int64 // bytes before buf
	opened bool  // no element of the innermost array or object has been read
	name   []byte
	err    error
}

func newScanner(in io.Reader) *scanner { return &scanner{in: in} }

func (s *scanner) reset(in io.Reader) { *s = scanner{in: in, buf: s.buf[:0], name: s.name} }

func (s *scanner) offset() int64 { return s.passed + int64(s.at) }

func (s *scanner) fail(err error) {
	if s.err == nil && err != nil {
		s.err, s.at, s.in = err, len(s.buf), nil
	}
}

func (s *scanner) failf(format string, args ...any) { s.fail(fmt.Errorf(format, args...)) }

// fill reads on, and keeps what is yet to be consumed.
func (s *scanner) fill() bool {
	if s.in == nil {
		return false
	}
	rest := s.buf[s.at:]
	if size := cap(s.buf); len(s.buf) == size && (size < bufferSize*2 || 2*len(rest) > size) {
		s.buf = make([]byte, 0, max(2*size, 512))
	}
	s.passed, s.buf, s.at = s.offset(), append(s.buf[:0], rest...), 0
	n, err := io.ReadAtLeast(s.in, s.buf[len(s.buf):cap(s.buf)], 1)
	s.buf = s.buf[:len(s.buf)+n]
	if errors.Is(err, io.EOF) {
		s.in = nil
	} else {
		s.fail(err)
	}
	return n > 0
}

// peek returns the first byte of the next token, or 0 at the end.
func (s *scanner) peek() byte {
	if s.at < len(s.buf) && s.buf[s.at] > ' ' {
		return s.buf[s.at]
	}
	return s.skipSpace()
}

func (s *scanner) skipSpace() byte {
	for ; s.at < len(s.buf) || s.fill(); s.at++ {
		switch c := s.buf[s.at]; c {
		case ' ', '\n', '\t', '\r':
		case 0:
			s.fail(errors.New("a NUL stands in the JSON"))
			return 0
		default:
			return c
		}
	}
	return 0
}

func (s *scanner) unexpected(want string) {
	if c := s.peek(); c == 0 {
		s.failf("the JSON ends where %s belongs", want)
	} else {
		s.failf("found %q where %s belongs", c, want)
	}
}

// expect consumes one of the characters of JSON's structure.
func (s *scanner) expect(c byte) {
	if (s.at >= len(s.buf) || s.buf[s.at] != c) && s.skipSpace() != c {
		s.unexpected("'" + string(c) + "'")
		return
	}
	s.at, s.opened = s.at+1, c == '[' || c == '{'
}

// more reports whether an array or an object has another element, and otherwise closes it.
func (s *scanner) more(closer byte) bool {
	switch c := s.peek(); {
	case c == closer:
		s.at, s.opened = s.at+1, false
		return false
	case s.opened:
		s.opened = false
	case c == ',':
		s.at++
	default:
		s.unexpected("',' or '" + string(closer) + "'")
	}
	return s.err == nil
}

// escaping is the least usual escape in a string.
type escaping int

const (
	noEscape escaping = iota
	neededEscape
	// optionalEscape is one that another writer might not have used.
	optionalEscape
)

// text returns the next string with its quotes, valid until the next call.
func (s *scanner) text() (raw []byte, escapes escaping) {
	if (s.at >= len(s.buf) || s.buf[s.at] != '"') && s.skipSpace() != '"' {
		s.unexpected("a string")
		return []byte(`""`), noEscape
	}
	for n := 1; ; {
		raw = s.buf[s.at:]
		n += plainLength(raw[n:])
		switch {
		case n < len(raw) && raw[n] == '"':
			s.at += n + 1
			return raw[:n+1], escapes
		case n+len(`\u0000`) > len(raw) && s.fill():
			continue
		case s.err != nil:
			return []byte(`""`), noEscape
		}
		raw = s.buf[s.at:]
		length := escapeLength(raw[n:])
		if length == 0 {
			s.fail(errors.New("a string is cut short, or has a bad escape or a control character"))
			return []byte(`""`), noEscape
		}
		escapes = max(escapes, neededEscape)
		if raw[n+1] == 'u' || raw[n+1] == '/' {
			escapes = optionalEscape
		}
		n += length
	}
}

// plainLength counts the bytes before the first quote, backslash or control character, eight at a time.
func plainLength(text []byte) (n int) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; n+8 <= len(text); n += 8 {
		word := binary.LittleEndian.Uint64(text[n:])
		quotes, slashes := word^'"'*ones, word^'\\'*ones
		// A subtraction sets the high bit of a byte that was less, and the lowest such bit is exact.
		if found := ((quotes-ones)&^quotes | (slashes-ones)&^slashes | (word-' '*ones)&^word) & highs; found != 0 {
			return n + bits.TrailingZeros64(found)/8
		}
	}
	for n < len(text) && text[n] != '"' && text[n] != '\\' && text[n] >= ' ' {
		n++
	}
	return n
}

// escapeLength returns 0 unless the text begins with an escape.
func escapeLength(text []byte) int {
	if len(text) < 2 || text[0] != '\\' {
		return 0
	}
	switch text[1] {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return 2
	case 'u':
		if len(text) >= 6 && hexValues[text[2]]|hexValues[text[3]]|hexValues[text[4]]|hexValues[text[5]] <= 0xf {
			return 6
		}
	}
	return 0
}

// word returns the next string's own text, valid until the next call.
func (s *scanner) word() []byte {
	raw, escapes := s.text()
	if escapes != noEscape {
		raw, _ = jsontext.AppendUnquote(nil, raw) // it mends invalid UTF-8
		return raw
	}
	return raw[1 : len(raw)-1]
}

// key returns the name of an object's next member, valid until the next call.
func (s *scanner) key() []byte {
	name := s.word()
	if s.at < len(s.buf) && s.buf[s.at] == ':' {
		s.at++
		return name
	}
	s.name = append(s.name[:0], name...)
	s.expect(':')
	return s.name
}

// skipKey passes over the name of the next member if it is that one, as OVS spells it.
func (s *scanner) skipKey(name string) bool {
	rest, n := s.buf[s.at:], len(name)
	found := len(rest) > n+2 && rest[0] == '"' && string(rest[1:n+1]) == name && rest[n+1] == '"' && rest[n+2] == ':'
	if found {
		s.at += n + 3
	}
	return found
}

var numberPattern = pattern.Lazy(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$`)

// literal returns the next number, true, false or null, valid until the next call.
func (s *scanner) literal() []byte {
	s.peek()
	n, isNatural := 0, true
	for ; s.at+n < len(s.buf) || s.fill(); n++ {
		c := s.buf[s.at+n]
		if isDigit := c-'0' <= 9; !isDigit && c|0x20-'a' > 'z'-'a' && c != '-' && c != '+' && c != '.' {
			break
		} else if !isDigit {
			isNatural = false
		}
	}
	if s.err != nil || n == 0 {
		s.unexpected("a plain value")
		return []byte("0")
	}
	raw := s.buf[s.at : s.at+n]
	isWord := string(raw) == "null" || string(raw) == "true" || string(raw) == "false"
	s.at += n
	if (!isNatural || n > 1 && raw[0] == '0') && !isWord && !numberPattern().Match(raw) {
		s.failf("%.40q is not JSON", raw)
	}
	return raw
}

// skip passes over one value whose shape no schema bounds. It stands at that depth.
func (s *scanner) skip(depth int) {
	switch c := s.peek(); {
	case c == '"':
		s.text()
	case c != '[' && c != '{':
		s.literal()
	case depth >= MaxNesting:
		s.failf("JSON is nested deeper than %d levels", MaxNesting)
	case c == '[':
		for s.expect(c); s.more(']'); {
			s.skip(depth + 1)
		}
	default:
		for s.expect(c); s.more('}'); {
			s.key()
			s.skip(depth + 1)
		}
	}
}

// null consumes a null, and reports whether there was one.
func (s *scanner) null() bool {
	if s.peek() != 'n' {
		return false
	}
	s.literal()
	return true
}

// end checks that nothing follows.
func (s *scanner) end() {
	if s.peek() != 0 {
		s.fail(errors.New("text follows the JSON"))
	}
}
