package ovsdb

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxNesting is the deepest JSON that a record may hold. Real files reach 9.
const MaxNesting = 32

// lenient accepts what ovsdb-server's own parser accepts.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// skipValue passes over one value whose shape no schema bounds.
func skipValue(dec *jsontext.Decoder) error {
	for depth := dec.StackDepth(); ; {
		if _, err := dec.ReadToken(); err != nil {
			return err
		}
		switch {
		case dec.StackDepth() > MaxNesting:
			return fmt.Errorf("JSON is nested deeper than %d levels", MaxNesting)
		case dec.StackDepth() <= depth:
			return nil
		}
	}
}

func expect(dec *jsontext.Decoder, kind jsontext.Kind) error {
	token, err := dec.ReadToken()
	if err == nil && token.Kind() != kind {
		err = fmt.Errorf("found %v where %v belongs", token.Kind(), kind)
	}
	return err
}

// readScalar returns the next value, which is valid until the next read. It
// never descends into an array or an object.
func readScalar(dec *jsontext.Decoder) (jsontext.Value, error) {
	if kind := dec.PeekKind(); kind == '[' || kind == '{' {
		return nil, fmt.Errorf("found %v where a plain value belongs", kind)
	}
	return dec.ReadValue()
}

// readName returns the text of the next string, valid until the next read.
func readName(dec *jsontext.Decoder) ([]byte, error) {
	raw, err := readScalar(dec)
	switch {
	case err != nil:
		return nil, err
	case raw.Kind() != '"':
		return nil, fmt.Errorf("found %v where a string belongs", raw.Kind())
	case bytes.IndexByte(raw, '\\') >= 0:
		return jsontext.AppendUnquote(nil, raw)
	}
	return raw[1 : len(raw)-1], nil
}

// datumParser reads column values, checking each against its type.
type datumParser struct {
	dec   *jsontext.Decoder
	lines []byte // the last value's elements, in the order read
}

// read parses one value and returns the number of its elements.
func (p *datumParser) read(t *Type) (int, error) {
	p.lines = p.lines[:0]
	if p.dec.PeekKind() != '[' {
		if t.isMap() {
			return 0, errors.New("found a plain value where a map belongs")
		}
		return 1, p.atom(&t.Key, '\n')
	}
	tag, err := p.tag()
	switch {
	case err != nil:
		return 0, err
	case string(tag) == "uuid" && t.Key.Kind == KindUUID && !t.isMap():
		return 1, p.uuid('\n')
	case string(tag) == "map" && t.isMap(), string(tag) == "set" && !t.isMap():
		return p.elements(t)
	}
	return 0, fmt.Errorf("a %.20q does not fit the column's type", tag)
}

// tag reads the start of ["set", ...], ["map", ...] or ["uuid", ...].
func (p *datumParser) tag() ([]byte, error) {
	if err := expect(p.dec, '['); err != nil {
		return nil, err
	}
	return readName(p.dec)
}

func (p *datumParser) elements(t *Type) (n int, err error) {
	for err = expect(p.dec, '['); err == nil && p.dec.PeekKind() != ']'; n++ {
		if t.isMap() {
			err = p.pair(t)
		} else {
			err = p.atom(&t.Key, '\n')
		}
	}
	if err != nil {
		return 0, err
	}
	if err := expect(p.dec, ']'); err != nil {
		return 0, err
	}
	return n, expect(p.dec, ']')
}

func (p *datumParser) pair(t *Type) error {
	if err := expect(p.dec, '['); err != nil {
		return err
	}
	if err := p.atom(&t.Key, '\t'); err != nil {
		return err
	}
	if err := p.atom(&t.Value, '\n'); err != nil {
		return err
	}
	return expect(p.dec, ']')
}

func (p *datumParser) atom(b *Base, end byte) error {
	if b.Kind == KindUUID {
		tag, err := p.tag()
		if err != nil {
			return err
		}
		if string(tag) != "uuid" {
			return fmt.Errorf("found a %.20q where a uuid belongs", tag)
		}
		return p.uuid(end)
	}
	raw, err := readScalar(p.dec)
	if err != nil {
		return err
	}
	start := len(p.lines)
	var fits bool
	if p.lines, fits = appendCanonical(p.lines, raw, b.Kind); !fits {
		return fmt.Errorf("%.40s is no %s", string(raw), b.Kind)
	}
	err = b.allows(p.lines[start:])
	p.lines = append(p.lines, end)
	return err
}

// uuid reads what follows the tag in ["uuid", "..."].
func (p *datumParser) uuid(end byte) error {
	text, err := readName(p.dec)
	if err != nil {
		return err
	}
	id, ok := parseUUID(text)
	if !ok {
		return fmt.Errorf("%.40q is no UUID", text)
	}
	p.lines = append(id.appendText(p.lines), end)
	return expect(p.dec, ']')
}

// appendCanonical appends the one spelling of an atom that a Datum uses.
func appendCanonical(dst []byte, raw jsontext.Value, kind Kind) ([]byte, bool) {
	switch found := raw.Kind(); {
	case kind == KindString && found == '"':
		if !bytes.Contains(raw, []byte(`\u`)) && !bytes.Contains(raw, []byte(`\/`)) {
			return append(dst, raw...), true
		}
		dst, _ = jsontext.AppendQuote(dst, unquote(string(raw))) // it mends invalid UTF-8
		return dst, true
	case kind == KindBoolean && (found == 't' || found == 'f'):
		return append(dst, raw...), true
	case kind == KindInteger && found == '0':
		if n, err := strconv.ParseInt(string(raw), 10, 64); err == nil {
			return strconv.AppendInt(dst, n, 10), true
		}
		x, err := strconv.ParseFloat(string(raw), 64)
		return strconv.AppendInt(dst, int64(x), 10), err == nil && x == math.Trunc(x) && math.Abs(x) < 1<<63
	case kind == KindReal && found == '0':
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
	return Datum(strings.Join(slices.Sorted(strings.Lines(text)), ""))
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
