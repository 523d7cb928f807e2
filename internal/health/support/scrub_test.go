package support

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSecretsLeaveTheCIBAndTheLogs(t *testing.T) {
	cib, secrets, err := scrubCIB([]byte(`<cib><configuration><resources>
<primitive id="fence"><instance_attributes><nvpair name="passwd" value="hunter&amp;2"/>`+
		`<nvpair name="pw" value="oddly-named"/></instance_attributes></primitive>
<bundle id="b"><podman image="ovn:16" options="-e ROOT=in-options"/><!-- in-a-comment -->
<primitive id="db"><instance_attributes><nvpair name="master_ip" value="192.0.2.9"/></instance_attributes>`+
		`<meta_attributes><nvpair name="notify" value="true"/></meta_attributes></primitive></bundle>
</resources><alerts><alert><recipient value="https://hooks/in-a-url"/></alert></alerts></configuration>
<status><lrm_rsc_op op-digest="a-digest"/></status></cib>`), "db")
	require.NoError(t, err)
	for _, gone := range []string{"hunter", "oddly-named", "in-options", "in-a-comment", "in-a-url", "a-digest"} {
		assert.NotContains(t, string(cib), gone)
	}
	for _, kept := range []string{"192.0.2.9", "ovn:16", `value="true"`} {
		assert.Contains(t, string(cib), kept)
	}
	assert.Equal(t, "set REMOVED; mysql://root:REMOVED@host password=REMOVED passwd=\"REMOVED\"",
		string(scrubText([]byte("set hunter&2; mysql://root:abc@host password=xyz passwd=\"old\""), secrets)))
}
