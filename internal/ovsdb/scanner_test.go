package ovsdb

import (
	"strings"
	"testing"
	"testing/iotest"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"
)

func FuzzScanner(f *testing.F) {
	for _, seed := range append([]string{
		` { "a" : [ 1 , -0.5e+3 , true , null , { } , [ ] ] , "\u00e9\"\\" : "twenty plain characters\/" } `,
		`[1,]`, `{"a":1,}`, `{"a"}`, `[01]`, `[1 2]`, `[[]1]`, `"\x"`, `"\u12"`, "\"a\tb\"", `"open`, `nul`, `1.`, `[}`, "1\x00", ``, `{,}`,
	}, fuzzSeeds...) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		valid := jsontext.Value(text).IsValid(lenient)
		// The second refills its buffer at every byte.
		for _, s := range []*scanner{newScanner(strings.NewReader(text)), newScanner(iotest.OneByteReader(strings.NewReader(text)))} {
			s.skip(0)
			s.end()

			if s.err == nil || !strings.Contains(s.err.Error(), "nested deeper") {
				require.Equal(t, valid, s.err == nil, s.err)
			}
		}
	})
}
