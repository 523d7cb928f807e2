package ovsdb

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMessagesThatFollowALargeOneInTheSameReadAreKept(t *testing.T) {
	sizes := []int{2 * bufferSize, 1, 3 * bufferSize, 2 * bufferSize, 1, 1}
	var stream strings.Builder
	for id, size := range sizes {
		fmt.Fprintf(&stream, `{"id":%d,"result":%q}`, id, strings.Repeat("x", size))
	}
	conn := newConn(nil, strings.NewReader(stream.String()))

	for id, size := range sizes {
		m, err := conn.receive()
		require.NoError(t, err)
		require.Equal(t, fmt.Sprint(id), string(m.id))
		received := len(m.result) // a failure of Len would print it all
		require.Equal(t, size+len(`""`), received)
	}
}
