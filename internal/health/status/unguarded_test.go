package status

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
)

func TestLeftoversDoNotHideTheShellAgent(t *testing.T) {
	for command, bundle := range map[string]*pacemaker.Bundle{"ovndb-ocf install": nil, "ovndb-ocf adopt": {}} {
		e := healthy()
		host := e.View.Hosts[awkward]
		host.Score, host.Status, host.Warning = new(pacemaker.Score(5)), "waiting: syncing from n1", "an old warning"
		e.View.Hosts[awkward], e.Node, e.Bundle, e.RunsShellAgent = host, awkward, bundle, true

		problems := e.Judge().Problems

		require.Len(t, problems, 1)
		assert.Equal(t, []any{Unguarded, command, string(awkward)}, []any{problems[0].Code, problems[0].Command, problems[0].Where})
	}
}
