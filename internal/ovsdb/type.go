package ovsdb

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Kind is one of OVSDB's atomic types.
type Kind string

// The atomic types.
const (
	KindInteger Kind = "integer"
	KindReal    Kind = "real"
	KindBoolean Kind = "boolean"
	KindString  Kind = "string"
	KindUUID    Kind = "uuid"
)

// zeroAtoms holds the atom that a required column has until it is set.
var zeroAtoms = map[Kind]string{
	KindInteger: "0", KindReal: "0", KindBoolean: "false", KindString: `""`, KindUUID: UUID{}.String(),
}

// Type is a column's type: a set of Min to Max keys, each with a value if the
// column is a map.
type Type struct {
	Key, Value Base
	Min, Max   int

	zero Datum
}

// Base is the type of a key or a value, with its constraints.
type Base struct {
	Kind     Kind
	RefTable string
	Weak     bool

	// constrained is false for a string that may be any.
	constrained            bool
	enum                   map[string]bool
	minInteger, maxInteger int64
	minReal, maxReal       float64
	minLength, maxLength   int
}

func (t *Type) isMap() bool { return t.Value.Kind != "" }

func (b *Base) isStrongRef() bool { return b.RefTable != "" && !b.Weak }

// UnmarshalJSON reads a type in its short or its long form.
func (t *Type) UnmarshalJSON(text []byte) error {
	long := struct {
		Key   Base           `json:"key"`
		Value Base           `json:"value"`
		Min   int            `json:"min"`
		Max   jsontext.Value `json:"max"`
	}{Min: 1, Max: jsontext.Value("1")}
	var err error
	if jsontext.Value(text).Kind() == '"' {
		err = json.Unmarshal(text, &long.Key)
	} else {
		err = json.Unmarshal(text, &long)
	}
	if err != nil {
		return err
	}
	*t = Type{Key: long.Key, Value: long.Value, Min: long.Min, Max: math.MaxInt}
	if string(long.Max) != `"unlimited"` {
		t.Max, err = strconv.Atoi(string(long.Max))
		if err != nil {
			return errors.New(`"max" is neither a number nor "unlimited"`)
		}
	}
	switch {
	case t.Min > 0 && t.isMap():
		t.zero = Datum(zeroAtoms[t.Key.Kind] + "\t" + zeroAtoms[t.Value.Kind] + "\n")
	case t.Min > 0:
		t.zero = Datum(zeroAtoms[t.Key.Kind] + "\n")
	}
	return nil
}

// UnmarshalJSON reads a base type in its short or its long form.
func (b *Base) UnmarshalJSON(text []byte) error {
	long := struct {
		Kind       Kind           `json:"type"`
		Enum       jsontext.Value `json:"enum"`
		MinInteger int64          `json:"minInteger"`
		MaxInteger int64          `json:"maxInteger"`
		MinReal    float64        `json:"minReal"`
		MaxReal    float64        `json:"maxReal"`
		MinLength  int            `json:"minLength"`
		MaxLength  int            `json:"maxLength"`
		RefTable   string         `json:"refTable"`
		RefType    string         `json:"refType"`
	}{
		MinInteger: math.MinInt64, MaxInteger: math.MaxInt64,
		MinReal: -math.MaxFloat64, MaxReal: math.MaxFloat64, MaxLength: math.MaxInt,
	}
	var err error
	if jsontext.Value(text).Kind() == '"' {
		err = json.Unmarshal(text, &long.Kind)
	} else {
		err = json.Unmarshal(text, &long)
	}
	if err != nil {
		return err
	}
	if _, known := zeroAtoms[long.Kind]; !known {
		return fmt.Errorf("unknown type %q", long.Kind)
	}
	*b = Base{
		Kind: long.Kind, RefTable: long.RefTable, Weak: long.RefType == "weak",
		minInteger: long.MinInteger, maxInteger: long.MaxInteger,
		minReal: long.MinReal, maxReal: long.MaxReal,
		minLength: long.MinLength, maxLength: long.MaxLength,
	}
	b.constrained = b.Kind != KindString || b.minLength > 0 || b.maxLength < math.MaxInt
	if long.Enum == nil {
		return nil
	}
	parser := datumParser{scanner: *newScanner(bytes.NewReader(long.Enum))}
	parser.read(&Type{Key: *b})
	if parser.err != nil {
		return fmt.Errorf("enum: %w", parser.err)
	}
	b.enum, b.constrained = map[string]bool{}, true
	for atom := range parser.datum().pairs() {
		b.enum[atom] = true
	}
	return nil
}

// allows checks an atom of the right kind against the constraints.
func (b *Base) allows(atom []byte) error {
	ok := true
	switch {
	case b.enum != nil:
		ok = b.enum[string(atom)]
	case b.Kind == KindInteger:
		n, _ := strconv.ParseInt(string(atom), 10, 64) // atoms are canonical
		ok = b.minInteger <= n && n <= b.maxInteger
	case b.Kind == KindReal:
		x, _ := strconv.ParseFloat(string(atom), 64)
		ok = b.minReal <= x && x <= b.maxReal
	case b.Kind == KindString && (b.minLength > 0 || b.maxLength < math.MaxInt):
		n := utf8.RuneCountInString(unquote(string(atom)))
		ok = b.minLength <= n && n <= b.maxLength
	}
	if !ok {
		return fmt.Errorf("the value %.60s is not allowed", string(atom))
	}
	return nil
}

func (t *Type) allowsCount(n int) error {
	if n < t.Min || n > t.Max {
		return fmt.Errorf("%d values are not allowed", n)
	}
	return nil
}
