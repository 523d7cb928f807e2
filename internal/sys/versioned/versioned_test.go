package versioned_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/versioned"
)

type value struct {
	Name string         `json:"name"`
	Rows map[string]int `json:"rows,omitzero"`
}

func TestValueIsOneLineWithItsVersionAndComesBack(t *testing.T) {
	original := value{"two\nlines", map[string]int{"c": 3, "a": 1, "b": 2}}

	text := versioned.Encode(original)
	decoded, err := versioned.Decode[value](text)

	//nolint:testifylint // the order and the single line are the point
	assert.Equal(t, `{"v":1,"name":"two\nlines","rows":{"a":1,"b":2,"c":3}}`, text)
	require.NoError(t, err)
	assert.Equal(t, original, decoded)
}

func TestTextThatIsNotUTF8StillGivesAValueThatOpens(t *testing.T) {
	decoded, err := versioned.Decode[value](versioned.Encode(value{Name: "a\xffb"}))

	require.NoError(t, err)
	assert.Equal(t, "a\uFFFDb", decoded.Name)
}

func TestMembersThatALaterReleaseAddedAreIgnored(t *testing.T) {
	decoded, err := versioned.Decode[value](`{"name":"n1","later":{"x":[1]},"v":1}`)

	require.NoError(t, err)
	assert.Equal(t, value{Name: "n1"}, decoded)
}

func TestNewerFormatIsKnownEvenIfItDoesNotFit(t *testing.T) {
	for _, text := range []string{`{"v":2,"name":"n1"}`, `{"name":["n1"],"v":2}`} {
		decoded, err := versioned.Decode[value](text)

		assert.ErrorIs(t, err, versioned.ErrNewer, text)
		assert.Zero(t, decoded, text)
	}
}

func TestSpoiledValueNamesTheCauseAndIsNotTakenForANewerOne(t *testing.T) {
	for text, cause := range map[string]string{
		``:                             "not valid JSON",
		`{"v":2,"na`:                   "not valid JSON",
		`{"v":"2"}`:                    "not valid JSON",
		`{"name":"n1"}`:                "no format version",
		`{"v":0}`:                      "no format version",
		`{"v":1,"name":"n1","rows":7}`: "rows",
	} {
		decoded, err := versioned.Decode[value](text)

		assert.ErrorContains(t, err, cause, text)
		assert.NotErrorIs(t, err, versioned.ErrNewer, text)
		assert.Zero(t, decoded, text)
	}
}
