package container

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/internal/update/install"
)

// osp13 returns replica 1 of a Docker bundle as TripleO configures it, and the commands that are run for it.
func osp13(t *testing.T, dataDir string) (Container, *[]string) {
	cib, err := pacemaker.ParseCIB(fmt.Appendf(nil, `<cib><configuration><resources><bundle id="ovn-dbs-bundle">
		<docker image="old:1" replicas="2" masters="1" network="host" `+
		`options="--user=root --log-driver=journald -e KOLLA_CONFIG_STRATEGY=COPY_ALWAYS -v %[1]s:/extra:rw,z"/>
		<storage><storage-mapping source-dir="/nonexistent" target-dir="/lib/modules" options="ro"/>
		<storage-mapping source-dir=%[1]q target-dir="/etc/openvswitch" options="rw"/></storage>
		<primitive id="ovndb_servers" type="ovndb-servers"/></bundle></resources></configuration></cib>`, dataDir))
	require.NoError(t, err)
	resource, err := cib.Resource("")
	require.NoError(t, err)
	bundle, _ := resource.Bundle()
	commands := new([]string)
	return Container{Bundle: bundle, Number: 1, Runs: true, Run: func(_ context.Context, program string, args ...string) ([]byte, error) {
		*commands = append(*commands, strings.ReplaceAll(program+" "+strings.Join(args, " "), dataDir, "DATA"))
		return nil, nil
	}}, commands
}

func TestDockerCommands(t *testing.T) {
	local, commands := osp13(t, t.TempDir())

	_, _ = local.ImageID(t.Context(), "new:2")
	_, _ = local.Visit(t.Context(), "new:2", os.DevNull, pacemaker.Mount{Source: "/scratch", Target: "/in"}, "probe")
	_, _ = local.Exec(t.Context(), []string{"A=b"}, "snapshot", "list")
	require.NoError(t, pacemaker.Client{Run: local.Run}.SetImage(t.Context(), local.Bundle, "new:2"))

	assert.Equal(t, []string{
		"docker inspect --type=image --format={{.Id}} new:2",
		"docker run --rm --net=none --user=root --security-opt label=disable --entrypoint /.ovndb-ocf " +
			"-e KOLLA_CONFIG_STRATEGY=COPY_ALWAYS " +
			"-v DATA:/etc/openvswitch:ro -v DATA:/extra:ro -v /dev/null:/.ovndb-ocf:ro -v /scratch:/in new:2 probe",
		"docker exec --user=root -e A=b ovn-dbs-bundle-docker-1 " + install.AgentPath + " snapshot list",
		"pcs resource bundle update ovn-dbs-bundle container image=new:2",
	}, *commands)
}

func TestSnapshotsAreFoundUnderEveryReplicaNumber(t *testing.T) {
	dir := t.TempDir()
	testenv.WriteFile(t, dir+"/ovnnb_db.db", "")
	local, _ := osp13(t, dir)

	assert.Equal(t, dir, local.DBDir())
	assert.Equal(t, []string{
		dir + "/ovndb-snapshots",
		"/var/log/pacemaker/bundles/ovn-dbs-bundle-1/ovndb-snapshots",
		"/var/log/pacemaker/bundles/ovn-dbs-bundle-0/ovndb-snapshots",
	}, local.SnapshotDirs(""))
	assert.Equal(t, dir+"/kept", local.SnapshotDirs("/extra/kept")[0])
}

func TestImageNameCannotBeAnOptionOrACommand(t *testing.T) {
	for _, image := range []string{"ovn", "192.0.2.1:8787/rhosp16/ovn-northd:16.2_1", "[fd00::1]:8787/ovn@sha256:00ff"} {
		assert.NoError(t, CheckImageName(image))
	}
	for _, image := range []string{"", "--privileged", "a b", "a;reboot", "$(a)", "a\n"} {
		assert.Error(t, CheckImageName(image), image)
	}
}
