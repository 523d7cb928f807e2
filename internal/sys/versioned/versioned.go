// Package versioned gives everything that the agent stores as JSON a format version.
package versioned

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// current is the version that is written. A release may add members without
// raising it; readers ignore unknown ones.
const current = 1

// ErrNewer marks a value from a newer release, which must be left alone.
var ErrNewer = errors.New("it was written by a newer ovndb-ocf")

type envelope[T any] struct {
	Version int `json:"v"`
	Value   T   `json:",embed"`
}

// Encode returns a struct as JSON on one line, with its version.
func Encode[T any](value T) string {
	text, err := json.Marshal(envelope[T]{current, value}, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	if err != nil {
		panic(err) // the stored types hold nothing that JSON cannot
	}
	return string(text)
}

// Decode reads what Encode wrote.
func Decode[T any](text string) (value T, err error) {
	var whole envelope[T]
	err = json.Unmarshal([]byte(text), &whole)
	if err != nil {
		// A newer format may not fit, and must still be known for what it is.
		var header envelope[struct{}]
		if json.Unmarshal([]byte(text), &header) != nil {
			return value, errors.New("it is not valid JSON")
		}
		whole.Version = header.Version
	}
	switch {
	case whole.Version > current:
		return value, fmt.Errorf("%w (format %d)", ErrNewer, whole.Version)
	case whole.Version < 1:
		return value, errors.New("it has no format version")
	case err != nil:
		return value, err
	}
	return whole.Value, nil
}
