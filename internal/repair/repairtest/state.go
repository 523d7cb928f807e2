package repairtest

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/merge"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// ID returns the UUID of a row that State numbers. Its first eight digits are the number.
func ID(number int) ovsdb.UUID {
	id, _ := ovsdb.ParseUUID(fmt.Sprintf("%08d-0000-4000-8000-000000000000", number))
	return id
}

var references = regexp.MustCompile(`<[\d ]*>`)

// State makes a database of rows such as `Logical_Switch 1 {"ports": <2 3>}`. A row replaces an earlier one with its number,
// and `Logical_Switch 1 null` takes that away.
func State(t testing.TB, schemaPath string, rows ...string) *ovsdb.Database {
	t.Helper()
	testenv.NeedOVN(t)
	schema, err := ovsdb.ReadSchema(schemaPath)
	require.NoError(t, err)
	changes := ovsdb.Changes{}
	for _, row := range rows {
		parts := strings.SplitN(row, " ", 3)
		number, err := strconv.Atoi(parts[1])
		require.NoError(t, err)
		var columns ovsdb.Columns
		require.NoError(t, json.Unmarshal([]byte(references.ReplaceAllStringFunc(parts[2], setOf)), &columns), row)
		table, id := parts[0], ID(number).String()
		if changes[table] == nil {
			changes[table] = map[string]ovsdb.Columns{}
		}
		changes[table][id] = columns
		if columns == nil {
			delete(changes[table], id)
		}
	}
	db := ovsdb.NewDatabase(schema)
	require.NoError(t, db.Apply(changes))
	return db
}

func setOf(numbers string) string {
	var members []string
	for word := range strings.FieldsSeq(strings.Trim(numbers, "<>")) {
		number, _ := strconv.Atoi(word) // the pattern allows only digits
		members = append(members, fmt.Sprintf(`["uuid",%q]`, ID(number)))
	}
	return `["set",[` + strings.Join(members, ",") + `]]`
}

var numberedID = regexp.MustCompile(`0*(\d+)-0000-4000-8000-0{12}`)

// Describe puts a merge's changes into sorted lines such as `+ACL 4`, `-ACL 5` and `Logical_Switch 1 ports -2 +3`.
func Describe(changes []merge.Change) (lines []string) {
	for _, c := range changes {
		line := fmt.Sprint([]string{"", "+", "-"}[c.Kind], c.Table, " ", c.ID)
		for _, edit := range c.Edits {
			line += fmt.Sprintf(" %s -%v +%v", edit.Column.Name, edit.From, edit.To)
		}
		lines = append(lines, numberedID.ReplaceAllString(line, "$1"))
	}
	slices.Sort(lines)
	return lines
}
