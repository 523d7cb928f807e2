// Package transcript_test plays the files in testdata to the guard. See README.md.
package transcript_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

var rewrite = flag.Bool("rewrite", false, "replace the expected output in testdata with the guard's")

// indent marks a line of output. Every other line is a command, a comment or empty.
const indent = "    "

func TestTranscripts(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			want := testenv.ReadFile(t, path)

			got := play(t, path, want)

			if *rewrite {
				require.NoError(t, os.WriteFile(path, []byte(got), 0o644))
			} else {
				assert.Equal(t, want, got, "if the change is meant, run: go test ./test/transcript -rewrite")
			}
			assert.Contains(t, got, "\n"+indent, "the transcript asks the guard nothing")
		})
	}
}

// play returns a transcript with the guard's output in place of the expected one.
func play(t *testing.T, path, transcript string) string {
	var out strings.Builder
	c := newCluster(&out)
	for i, line := range strings.Split(strings.TrimSuffix(transcript, "\n"), "\n") {
		if strings.HasPrefix(line, indent) {
			continue
		}
		fmt.Fprintln(&out, line)
		if line == "" || line[0] == '#' {
			continue
		}
		name, call := parse(t, fmt.Sprintf("%s:%d", path, i+1), line)
		require.Contains(t, commands, name, call.place)
		commands[name](c, call)
		require.Empty(t, call.options, "%s: %s has no such option", call.place, name)
	}
	return out.String()
}

// call is a command's operands, and the options that it has yet to take.
type call struct {
	t        *testing.T
	place    string
	operands []string
	options  map[string]string
}

func parse(t *testing.T, place, line string) (string, call) {
	c := call{t: t, place: place, options: map[string]string{}}
	isQuoted := false
	words := strings.FieldsFunc(line, func(r rune) bool {
		isQuoted = isQuoted != (r == '"')
		return r == ' ' && !isQuoted
	})
	for _, word := range words[1:] {
		if name, value, isOption := strings.Cut(word, "="); isOption {
			c.options[name] = strings.Trim(value, `"`)
		} else {
			c.operands = append(c.operands, word)
		}
	}
	return words[0], c
}

func (c call) operand(i int) string {
	require.Greater(c.t, len(c.operands), i, "%s: an operand is missing", c.place)
	return c.operands[i]
}

// take sets a value from an option, if the call has that.
func take[T any](c call, name string, value *T, parse func(string) (T, error)) {
	if text, given := c.options[name]; given {
		var err error
		*value, err = parse(text)
		require.NoError(c.t, err, "%s: %s", c.place, name)
		delete(c.options, name)
	}
}

func takeText[T ~string](c call, name string, value *T) {
	take(c, name, value, func(text string) (T, error) { return T(text), nil })
}

func (c call) number(name string, value *int) { take(c, name, value, strconv.Atoi) }

func (c call) yesNo(name string, value *bool) {
	take(c, name, value, func(text string) (bool, error) {
		if text != "yes" && text != "no" {
			return false, fmt.Errorf("%q is neither yes nor no", text)
		}
		return text == "yes", nil
	})
}
