package snapshot

import (
	"strconv"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/moby/sys/mountinfo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func of(ports int, reason Reason) Snapshot {
	s := Snapshot{Bytes: 10, Manifest: Manifest{Reason: reason}}
	s.Copy.Lineages, s.Copy.Counts = guard.Lineages{NB: "nb", SB: "sb"}, guard.Counts{Switches: 1, Ports: ports}
	return s
}

// surplusOf takes snapshots newest first, and names each by its place.
func surplusOf(r Retention, snapshots ...Snapshot) (ids string) {
	for i := range snapshots {
		snapshots[i].ID = strconv.Itoa(i)
	}
	for _, s := range r.surplus(snapshots) {
		ids += s.ID
	}
	return ids
}

func TestRetention(t *testing.T) {
	full, small, damaged := of(2000, Periodic), of(3, Periodic), of(2000, BeforeRestore)
	damaged.Copy.Damage = "yes"
	two := Retention{Count: 2, Bytes: 1000}

	assert.Equal(t, "32", surplusOf(two, full, full, full, full), "by count")
	assert.Equal(t, "3", surplusOf(Retention{Count: 9, Bytes: 35}, full, full, full, full), "by size")
	assert.Empty(t, surplusOf(Retention{Count: 1, Bytes: 1}, full), "never the only one")
	assert.Equal(t, "21", surplusOf(two, damaged, damaged, damaged, full), "never the last good one")
	assert.Equal(t, "421", surplusOf(two, small, small, small, full, full), "never the one before a collapse")
	assert.Equal(t, "21", surplusOf(two, full, full, full, of(2000, BeforeFollowing)), "routine ones first")
}

func TestStoreGoesWhereItOutlivesTheContainer(t *testing.T) {
	dir := t.TempDir()
	files := dbfile.Files{Layout: ovn.Layout{DBDir: "/nonexistent/ovn", LogDir: "/var/log/ovn", OtherDirs: []string{dir}}}
	place := func(inContainer bool, mounts ...*mountinfo.Info) string {
		table := append([]*mountinfo.Info{{Mountpoint: "/", FSType: "overlay"}, {Mountpoint: "/var/log"}}, mounts...)
		return Mounts{table, inContainer}.StoreDirs(files)[0]
	}
	const beside, logs = "/nonexistent/ovn/" + DirName, "/var/log/" + DirName
	volume := "/var/lib/docker/volumes/0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef/_data"

	assert.Equal(t, beside, place(false))
	assert.Equal(t, beside, place(true, &mountinfo.Info{Mountpoint: "/nonexistent"}))
	assert.Equal(t, logs, place(true))
	assert.Equal(t, logs, place(true, &mountinfo.Info{Mountpoint: "/nonexistent/ovn", FSType: "tmpfs"}))
	assert.Equal(t, logs, place(true, &mountinfo.Info{Mountpoint: "/nonexistent/ovn", Root: volume}))
	assert.Equal(t, dir+"/"+DirName, place(true, &mountinfo.Info{Mountpoint: dir}))
	assert.Equal(t, logs, place(true, &mountinfo.Info{Mountpoint: dir, Options: "ro"}))
}

// The text is that of format 1, which every later release must read.
func TestManifestFormatOne(t *testing.T) {
	const members = `"taken":"2026-01-01T12:00:00Z","reason":"stop","node":"n1","nb":{"size":5,"sha256":"ab"},"sb":{"size":6,"sha256":"cd"},
		"copy":{"lineages":{"nb":"a","sb":"b"},"stamp":"3.5","schemas":{"nb":"7.0.0","sb":"20.27.0"},"digest":"d",
		"counts":{"switches":1,"routers":2,"ports":3,"datapaths":4,"bindings":5}}`
	dir := t.TempDir()
	testenv.WriteFile(t, dir+"/"+manifestName, `{"v":1,`+members+`}`)

	opened, err := Open(dir)

	require.NoError(t, err)
	text, err := json.Marshal(opened.Manifest)
	require.NoError(t, err)
	assert.JSONEq(t, `{`+members+`}`, string(text))
}
