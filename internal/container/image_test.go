package container

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func TestNamesAreToldApart(t *testing.T) {
	for image, want := range map[string][3]any{
		"192.0.2.1:8787/osp/ovn:pcmklatest": {true, true, "192.0.2.1:8787/osp/ovn:ovndb"},
		"192.0.2.1:8787/osp/ovn":            {true, true, "192.0.2.1:8787/osp/ovn:ovndb"},
		"[fd00::1]:8787/ovn:16.2":           {true, false, "[fd00::1]:8787/ovn:16.2-ovndb"},
		"ovn:latest@sha256:0123":            {false, false, "ovn:ovndb"},
	} {
		assert.Equal(t, want, [3]any{IsTag(image), IsFloating(image), NameWithAgent(image)}, image)
	}
}

func TestBuiltLayerIsThePackagedContainerfiles(t *testing.T) {
	_, packaged, _ := strings.Cut(testenv.ReadFile(t, "../../packaging/Containerfile"), "\nFROM ${BASE}\n")

	assert.Equal(t, agentLayer, regexp.MustCompile(`(?m)^#.*\n`).ReplaceAllString(packaged, ""))
}
