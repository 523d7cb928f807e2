package ovsdb

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Datum is a column's value in a canonical form, so that == compares values:
// one sorted line for each element, with a tab between a key and its value.
// An atom is its JSON text, except that a UUID is bare. JSON escapes tabs and
// newlines, so the separators cannot occur in an atom.
type Datum string

// pairs yields each key with its value, which is empty in a set.
func (d Datum) pairs() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for line := range strings.Lines(string(d)) {
			key, value, _ := strings.Cut(line[:len(line)-1], "\t")
			if !yield(key, value) {
				return
			}
		}
	}
}

// Len returns the number of elements.
func (d Datum) Len() int { return strings.Count(string(d), "\n") }

// Text returns the first element as plain text, or "" if there is none.
func (d Datum) Text() string {
	for key := range d.pairs() {
		return unquote(key)
	}
	return ""
}

// Get returns a map's value for a key as plain text, or "" if there is none.
func (d Datum) Get(key string) string {
	for k, value := range d.pairs() {
		if unquote(k) == key {
			return unquote(value)
		}
	}
	return ""
}

// String returns the value as people read it: "a, b" or "key=value".
func (d Datum) String() string {
	return strings.NewReplacer("\t", "=", "\n", ", ").Replace(strings.TrimSuffix(string(d), "\n"))
}

// Without returns the elements that another value lacks.
func (d Datum) Without(other Datum) Datum {
	var out strings.Builder
	for rest, theirs := string(d), string(other); rest != ""; {
		// Two states of a set of thousands mostly differ in one element.
		shared := strings.LastIndexByte(rest[:sharedLength(rest, theirs)], '\n') + 1
		rest, theirs = rest[shared:], theirs[shared:]
		own, their := rest[:strings.IndexByte(rest, '\n')+1], theirs[:strings.IndexByte(theirs, '\n')+1]
		if their == "" || own < their {
			out.WriteString(own)
			rest = rest[len(own):]
		} else {
			theirs = theirs[len(their):]
		}
	}
	return Datum(out.String())
}

func sharedLength(a, b string) (n int) {
	for _, step := range []int{512, 1} {
		for n+step <= min(len(a), len(b)) && a[n:n+step] == b[n:n+step] {
			n += step
		}
	}
	return n
}

// Union returns the elements of some values. Of those with one key, the earliest counts.
func Union(values ...Datum) Datum {
	var lines []string
	for _, value := range values {
		lines = slices.AppendSeq(lines, strings.Lines(string(value)))
	}
	slices.SortStableFunc(lines, func(a, b string) int { return strings.Compare(keyOf(a), keyOf(b)) })
	return Datum(strings.Join(slices.CompactFunc(lines, func(a, b string) bool { return keyOf(a) == keyOf(b) }), ""))
}

// Elements yields each element as a value of its own.
func (d Datum) Elements() iter.Seq[Datum] {
	return func(yield func(Datum) bool) {
		for line := range strings.Lines(string(d)) {
			if !yield(Datum(line)) {
				return
			}
		}
	}
}

// Key returns what tells an element from the others of its set or map.
func (d Datum) Key() string {
	if d == "" {
		return ""
	}
	return keyOf(string(d))
}

// Where returns the elements that pass a test.
func (d Datum) Where(isKept func(element Datum) bool) Datum {
	var kept strings.Builder
	for element := range d.Elements() {
		if isKept(element) {
			kept.WriteString(string(element))
		}
	}
	return Datum(kept.String())
}

// Int returns the first element of an integer column, or 0 if there is none.
func (d Datum) Int() int {
	n, _ := strconv.Atoi(d.Text())
	return n
}

func unquote(atom string) string {
	switch {
	case !strings.HasPrefix(atom, `"`):
		return atom
	case !strings.Contains(atom, `\`):
		return atom[1 : len(atom)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, atom) // the decoder has validated it
	return string(text)
}

// withDiff applies an "_is_diff" value: a new key is added, a key with another
// value is replaced, and an identical element is removed. It calls change with
// +1 for each element that comes and -1 for each that goes.
func (d Datum) withDiff(diff Datum, change func(element Datum, delta int)) Datum {
	var out strings.Builder
	out.Grow(len(d) + len(diff))
	rest := string(d)
	for line := range strings.Lines(string(diff)) {
		key := keyOf(line)
		at := searchKey(rest, key)
		out.WriteString(rest[:at])
		rest = rest[at:]
		old := rest[:strings.IndexByte(rest, '\n')+1]
		if old != "" && keyOf(old) == key {
			change(Datum(old), -1)
			rest = rest[len(old):]
		}
		if old != line {
			change(Datum(line), +1)
			out.WriteString(line)
		}
	}
	out.WriteString(rest)
	return Datum(out.String())
}

func keyOf(lines string) string { return lines[:strings.IndexAny(lines, "\t\n")] }

// searchKey returns the offset of the first line whose key is not below key.
func searchKey(lines, key string) int {
	low, high := 0, len(lines)
	for low < high {
		start := low + strings.LastIndexByte(lines[low:(low+high)/2], '\n') + 1
		if keyOf(lines[start:]) < key {
			low = start + strings.IndexByte(lines[start:], '\n') + 1
		} else {
			high = start
		}
	}
	return low
}

// appendJSON writes the datum in OVSDB's notation.
func (d Datum) appendJSON(dst []byte, t *Type) []byte {
	if !t.isMap() && d.Len() == 1 {
		return appendAtomJSON(dst, string(d[:len(d)-1]), t.Key.Kind)
	}
	if t.isMap() {
		dst = append(dst, `["map",[`...)
	} else {
		dst = append(dst, `["set",[`...)
	}
	for key, value := range d.pairs() {
		if t.isMap() {
			dst = append(appendAtomJSON(append(dst, '['), key, t.Key.Kind), ',')
			dst = append(appendAtomJSON(dst, value, t.Value.Kind), "],"...)
		} else {
			dst = append(appendAtomJSON(dst, key, t.Key.Kind), ',')
		}
	}
	return append(trimComma(dst), "]]"...)
}

func appendAtomJSON(dst []byte, atom string, kind Kind) []byte {
	if kind == KindUUID {
		return append(append(append(dst, `["uuid","`...), atom...), `"]`...)
	}
	return append(dst, atom...)
}

func trimComma(text []byte) []byte {
	if text[len(text)-1] == ',' {
		return text[:len(text)-1]
	}
	return text
}
