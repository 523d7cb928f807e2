package ovsdb

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// lenient accepts what ovsdb-server's own parser accepts.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// datumParser reads column values, checking each against its type.
type datumParser struct {
	scanner
	lines []byte // the last value's elements, in the order read
	// discards says that the value is only checked, so lines need not be whole.
	discards bool
}

// read parses one value and returns the number of its elements.
func (p *datumParser) read(t *Type) (n int) {
	p.lines = p.lines[:0]
	if p.peek() != '[' {
		if t.isMap() {
			p.fail(errors.New("found a plain value where a map belongs"))
		}
		p.atom(&t.Key, '\n')
		return 1
	}
	isRef := t.Key.Kind == KindUUID && !t.isMap()
	if isRef && p.usualUUID('\n') {
		return 1
	}
	switch tag := p.tag(); {
	case string(tag) == "uuid" && isRef:
		p.uuid('\n')
		return 1
	case string(tag) != "map" && t.isMap(), string(tag) != "set" && !t.isMap():
		p.failf("a %.20q does not fit the column's type", tag)
	}
	p.expect(',')
	isAnyText := !t.Key.constrained && !t.Value.constrained
	for p.expect('['); p.more(']'); n++ {
		if !t.isMap() {
			p.atom(&t.Key, '\n')
			continue
		} else if isAnyText && p.usualPair() {
			continue
		}
		p.expect('[')
		p.atom(&t.Key, '\t')
		p.expect(',')
		p.atom(&t.Value, '\n')
		p.expect(']')
	}
	p.expect(']')
	return n
}

// usualUUID reads a reference in one step if it is spelled as OVS does it, and
// otherwise reads nothing. Such references and pairs are half of a file.
func (p *datumParser) usualUUID(end byte) bool {
	const before, after = `["uuid","`, `"]`
	rest := p.buf[p.at:]
	if len(rest) < len(before)+uuidLength+len(after) || string(rest[:len(before)]) != before {
		return false
	}
	text := rest[len(before):][:uuidLength]
	if string(rest[len(before)+uuidLength:][:len(after)]) != after || !isCanonicalUUID(text) {
		return false
	}
	p.lines, p.at = append(append(p.lines, text...), end), p.at+len(before)+uuidLength+len(after)
	return true
}

// usualPair does the same for ["key","value"] with no escape.
func (p *datumParser) usualPair() bool {
	rest := p.buf[p.at:]
	if len(rest) < len(`["",""]`) || rest[0] != '[' || rest[1] != '"' {
		return false
	}
	middle := 2 + plainLength(rest[2:])
	if len(rest) < middle+3 || string(rest[middle:middle+3]) != `","` {
		return false
	}
	last := middle + 3 + plainLength(rest[middle+3:])
	if len(rest) < last+2 || string(rest[last:last+2]) != `"]` {
		return false
	}
	p.at += last + 2
	if !p.discards {
		p.lines = append(append(append(append(p.lines, rest[1:middle+1]...), '\t'), rest[middle+2:last+1]...), '\n')
	}
	return true
}

// tag reads the start of ["set", ...], ["map", ...] or ["uuid", ...].
func (p *datumParser) tag() []byte {
	p.expect('[')
	return p.word()
}

// atom appends the one spelling of an atom that a Datum uses.
func (p *datumParser) atom(b *Base, end byte) {
	start := len(p.lines)
	switch isString := p.peek() == '"'; {
	case b.Kind == KindUUID && p.usualUUID(end):
		return
	case b.Kind == KindUUID:
		if tag := p.tag(); string(tag) != "uuid" {
			p.failf("found a %.20q where a uuid belongs", tag)
		}
		p.uuid(end)
		return
	case isString && b.Kind == KindString:
		if raw, escapes := p.text(); escapes == optionalEscape {
			p.lines, _ = jsontext.AppendQuote(p.lines, unquote(string(raw))) // it mends invalid UTF-8
		} else if !p.discards || b.constrained {
			p.lines = append(p.lines, raw...)
		}
	case isString:
		p.failf("%.40q is no %s", p.word(), b.Kind)
	default:
		raw, fits := p.literal(), false
		if n, isUsual := smallNumber(raw); isUsual && b.Kind == KindInteger && b.enum == nil && b.minInteger <= n && n <= b.maxInteger {
			p.lines = append(append(p.lines, raw...), end)
			return
		}
		p.lines, fits = appendLiteral(p.lines, raw, b.Kind)
		if !fits {
			p.failf("%.40s is no %s", string(raw), b.Kind)
		}
	}
	if b.constrained {
		p.fail(b.allows(p.lines[start:]))
	}
	p.lines = append(p.lines, end)
}

// uuid reads what follows the tag in ["uuid", "..."].
func (p *datumParser) uuid(end byte) {
	p.expect(',')
	text := p.word()
	id, ok := parseUUID(text)
	if !ok {
		p.failf("%.40q is no UUID", text)
	}
	if !p.discards {
		p.lines = append(id.appendText(p.lines), end)
	}
	p.expect(']')
}

// smallNumber reads a literal that is only a few digits, and so is canonical.
func smallNumber(raw []byte) (n int64, ok bool) {
	for _, c := range raw {
		if c-'0' > 9 {
			return 0, false
		}
		n = 10*n + int64(c-'0')
	}
	return n, len(raw) < 18
}

func appendLiteral(dst, raw []byte, kind Kind) ([]byte, bool) {
	switch kind {
	case KindBoolean:
		return append(dst, raw...), raw[0] == 't' || raw[0] == 'f'
	case KindInteger:
		if n, err := strconv.ParseInt(string(raw), 10, 64); err == nil {
			return strconv.AppendInt(dst, n, 10), true
		}
		x, err := strconv.ParseFloat(string(raw), 64)
		return strconv.AppendInt(dst, int64(x), 10), err == nil && x == math.Trunc(x) && math.Abs(x) < 1<<63
	case KindReal:
		x, err := strconv.ParseFloat(string(raw), 64)
		return strconv.AppendFloat(dst, x, 'g', -1, 64), err == nil
	}
	return dst, false
}

// datum returns the last value read.
func (p *datumParser) datum() Datum {
	text := string(p.lines)
	if strings.IndexByte(text, '\n') == len(text)-1 {
		return Datum(text)
	}
	previous := ""
	for line := range strings.Lines(text) {
		// OVS writes elements in order, mostly the same as ours.
		if line < previous {
			return Datum(strings.Join(slices.Sorted(strings.Lines(text)), ""))
		}
		previous = line
	}
	return Datum(text)
}

func (d Datum) hasDuplicateKey() bool {
	previous := ""
	for key := range d.pairs() {
		if key == previous {
			return true
		}
		previous = key
	}
	return false
}
