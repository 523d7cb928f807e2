package guard

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// formatVersion is the version of the witness, the report and the acceptance.
// A release may add members without raising it; readers ignore unknown ones.
const formatVersion = 1

// ErrNewerFormat marks a value from a newer release, which must be left alone.
var ErrNewerFormat = errors.New("it was written by a newer ovndb-ocf")

type versioned[T any] struct {
	Version int `json:"v"`
	Value   T   `json:",embed"`
}

func encode[T any](value T) string {
	text, err := json.Marshal(versioned[T]{formatVersion, value}, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(err) // the three formats hold nothing that JSON cannot
	}
	return string(text)
}

func decode[T any](text string) (value T, err error) {
	var header versioned[struct{}]
	switch err := json.Unmarshal([]byte(text), &header); {
	case err != nil:
		return value, errors.New("it is not valid JSON")
	case header.Version > formatVersion:
		return value, fmt.Errorf("%w (format %d)", ErrNewerFormat, header.Version)
	case header.Version < 1:
		return value, errors.New("it has no format version")
	}
	var whole versioned[T]
	err = json.Unmarshal([]byte(text), &whole)
	return whole.Value, err
}
