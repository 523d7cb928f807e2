package ovsdb

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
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

func TestSelectsAreReadAsTheyArriveAndAFaultLeavesTheConnectionOfUse(t *testing.T) {
	schema, err := ParseSchema([]byte(`{"name":"Zoo","version":"1.0.0","tables":{"Pen":{"columns":{"name":{"type":"string"}}}}}`))
	require.NoError(t, err)
	pens := func(count int) string {
		var rows []string
		for range count {
			rows = append(rows, fmt.Sprintf(`{"_uuid":["uuid",%q],"name":"pen"}`, RandomUUID()))
		}
		return `{"rows":[` + strings.Join(rows, ",") + `]}`
	}
	for name, test := range map[string]struct{ reply, fault string }{
		"sound":             {`"result":[` + pens(20_000) + `,` + pens(0) + `],"error":null`, ""},
		"a select fails":    {`"result":[{"error":"syntax error"},null],"error":null`, "syntax error"},
		"the call fails":    {`"result":null,"error":"unknown database"`, "unknown database"},
		"a row is not ours": {`"result":[{"rows":[{"size":1}]},` + pens(1) + `],"error":null`, "was not asked for"},
		"too few results":   {`"result":[` + pens(1) + `],"error":null`, "1 results for 2 selects"},
		"too many results":  {`"result":[{},{},` + pens(1) + `],"error":null`, "3 results for 2 selects"},
	} {
		t.Run(name, func(t *testing.T) {
			client, server := net.Pipe()
			defer client.Close()
			go func() { _, _ = io.Copy(io.Discard, server) }()
			replies := `{` + test.reply + `,"id":1}{"id":2,"result":["Zoo"],"error":null}`
			conn, db := newConn(client, strings.NewReader(replies)), NewDatabase(schema)

			err := conn.selectInto(t.Context(), db, []Operation{Select("Pen"), Select("Pen")})

			if test.fault == "" {
				require.NoError(t, err)
				assert.Equal(t, 20_000, db.Count("Pen"))
			} else {
				assert.ErrorContains(t, err, test.fault)
			}
			names, err := conn.Databases(t.Context())
			require.NoError(t, err)
			assert.Equal(t, []string{"Zoo"}, names)
		})
	}
}
