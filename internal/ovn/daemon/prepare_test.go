package daemon

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

var loopback = netip.MustParseAddr("127.0.0.1")

func unsaved(context.Context) error { return nil }

func newNetwork(t *testing.T) Network {
	endpoints := ovn.Pair[Endpoint]{{Port: testenv.FreePort(t)}, {Port: testenv.FreePort(t)}}
	return Network{MasterIP: loopback, MasterIPOnly: true, Endpoints: endpoints}
}

// newNode returns stopped servers whose OVN has the schemas in a directory, with a cloud in those schemas.
func newNode(t *testing.T, network Network, schemas string, switches int) *Servers {
	testenv.NeedOVN(t)
	dir := testenv.Dir(t)
	s := &Servers{dbfile.Files{Layout: ovn.Layout{DBDir: dir, RunDir: dir, LogDir: dir, EtcDir: dir, DataDir: schemas}}, network}
	testenv.CloudIn(t, s.Layout.Schema(ovn.NB), s.Layout.Schema(ovn.SB), dir, 1, switches)
	t.Cleanup(func() { assert.NoError(t, s.Stop(context.Background())) })
	return s
}

func installed() string { return filepath.Dir(testenv.NBSchema) }

func surveyOf(t *testing.T, s *Servers) guard.Copy {
	survey, err := s.Survey(t.Context())
	require.NoError(t, err)
	return survey.Copy
}

func serve(t *testing.T, s *Servers) {
	ctx := t.Context()
	require.NoError(t, s.Start(ctx, unsaved))
	require.NoError(t, s.PrepareToServe(ctx, unsaved))
	require.NoError(t, s.Activate(ctx))
	require.NoError(t, s.SetConnections(ctx, netip.Addr{}))
	require.NoError(t, s.Listen(ctx))
}

func prepareToFollow(t *testing.T, s *Servers) {
	require.NoError(t, s.Start(t.Context(), unsaved))
	master, err := s.Ask(t.Context(), loopback, true)
	require.NoError(t, err)
	require.True(t, master.Writable)
	require.NoError(t, s.PrepareToFollow(t.Context(), master.Schemas, unsaved))
}

func requireReplicates(t *testing.T, master, follower *Servers) {
	prepareToFollow(t, follower)
	require.NoError(t, follower.Follow(t.Context(), loopback, ovn.Pair[bool]{true, true}))
	require.NoError(t, master.Stamp(t.Context(), guard.Stamp{Term: 1, Seq: 1}))
	want := surveyOf(t, master)
	hasCaughtUp := func() bool { return surveyOf(t, follower).Fingerprint() == want.Fingerprint() }
	require.Eventually(t, hasCaughtUp, time.Minute, 10*time.Millisecond)
	assert.Equal(t, want.Schemas, surveyOf(t, follower).Schemas)
	assert.True(t, follower.Observe(t.Context()).Follow(loopback), "it has not turned active")
}

func requireUpdateAndRollback(t *testing.T, older, newer string) {
	network := newNetwork(t)
	master, follower := newNode(t, network, older, 20), newNode(t, network, newer, 3)
	serve(t, master)
	requireReplicates(t, master, follower)

	before := surveyOf(t, follower)
	require.NoError(t, master.Stop(t.Context()))
	require.NoError(t, follower.Park(t.Context()))
	serve(t, follower)
	after := surveyOf(t, follower)
	assert.NotEqual(t, before.Schemas, after.Schemas)
	assert.Equal(t, before.Fingerprint(), after.Fingerprint(), "the upgrade keeps every value")

	t.Log("the master is now newer")
	requireReplicates(t, follower, master)
}

func TestFollowerTakesTheMastersSchemaEitherWayRound(t *testing.T) {
	testenv.NeedOVN(t)
	newer := t.TempDir()
	for db, schema := range map[string]string{"nb": testenv.NBSchema, "sb": testenv.SBSchema} {
		testenv.WriteFile(t, newer+"/ovn-"+db+".ovsschema", testenv.ReadFile(t, testenv.SchemaFile(t, schema, "99.0.0", testenv.AddColumn)))
	}
	requireUpdateAndRollback(t, installed(), newer)
}

// OVNDB_SCHEMAS names a directory with one of OVN's schemas for each release.
func TestReleasedSchemas(t *testing.T) {
	root, err := filepath.Abs(cmp.Or(os.Getenv("OVNDB_SCHEMAS"), "../../../shared/schemas"))
	require.NoError(t, err)
	if !statefile.Exists(root) {
		t.Skip("optional: set OVNDB_SCHEMAS")
	}
	releases := []string{"v2.9.0", "v2.11.7", "v20.03.0", "v21.12.0", "v22.03.0", "v24.03.0", "v26.03.0"}
	for i, newer := range releases[1:] {
		t.Run(releases[i]+" to "+newer, func(t *testing.T) {
			requireUpdateAndRollback(t, filepath.Join(root, releases[i]), filepath.Join(root, newer))
		})
	}
}

func TestFollowerKilledBetweenTheTwoRecordsOfAResyncKeepsItsContents(t *testing.T) {
	network := newNetwork(t)
	master, follower := newNode(t, network, installed(), 20), newNode(t, network, installed(), 10)
	before := surveyOf(t, follower)
	serve(t, master)
	requireReplicates(t, master, follower)
	require.NoError(t, follower.Stop(t.Context()))
	// A kill leaves the schema, the old rows, their deletion, and the start of the new rows.
	lines := strings.SplitAfter(testenv.ReadFile(t, follower.Path(ovn.NB)), "\n")
	testenv.WriteFile(t, follower.Path(ovn.NB), strings.Join(lines[:7], "")+lines[7][:100])
	require.True(t, surveyOf(t, follower).Counts.NBIsEmpty())

	rolledBack, err := follower.RollBack(t.Context())

	require.NoError(t, err)
	assert.True(t, rolledBack)
	assert.Equal(t, before.Digest, surveyOf(t, follower).Digest)
}

func TestFollowerWhoseMasterDiesBeforeTheFirstSyncKeepsItsContents(t *testing.T) {
	follower := newNode(t, newNetwork(t), installed(), 10)
	before := surveyOf(t, follower)
	var schemas ovn.Pair[*ovsdb.Schema]
	for db, path := range []string{testenv.NBSchema, testenv.SBSchema} {
		var err error
		schemas[db], err = ovsdb.ReadSchema(testenv.SchemaFile(t, path, "99.0.0", testenv.AddColumn))
		require.NoError(t, err)
	}
	require.NoError(t, follower.Start(t.Context(), unsaved))
	require.NoError(t, follower.PrepareToFollow(t.Context(), schemas, unsaved))

	_, err := follower.RollBack(t.Context())

	require.NoError(t, err)
	assert.Equal(t, before, surveyOf(t, follower))
	assert.NoError(t, follower.Holds(t.Context(), before))
}

func TestDataInAnotherDirectoryIsUsedWhereItIs(t *testing.T) {
	old := newNode(t, newNetwork(t), installed(), 10)
	moved := *old
	moved.Layout.DBDir, moved.Layout.OtherDirs = filepath.Join(testenv.Dir(t), "ovn"), []string{old.Layout.DBDir}

	copies := moved.CopiesElsewhere(t.Context())
	require.Len(t, copies, 1)
	require.NoError(t, moved.UseCopyElsewhere(t.Context(), copies[0], unsaved))
	serve(t, &moved)
	require.NoError(t, moved.RewriteFile(t.Context(), ovn.NB))
	require.NoError(t, moved.Stamp(t.Context(), guard.Stamp{Term: 4, Seq: 2}))

	assert.Equal(t, "4.2", surveyOf(t, old).Stamp.String(), "the old image would find it up to date")
	assert.Empty(t, moved.CopiesElsewhere(t.Context()))
}

func TestSealIsTheLastRecordEvenUnderBusyClients(t *testing.T) {
	master := newNode(t, newNetwork(t), installed(), 1)
	serve(t, master)
	const clients = 8
	acknowledged, started := make(chan int), make(chan struct{}, clients)
	for range clients {
		conn, err := master.Network.Endpoints[ovn.NB].Dial(t.Context(), loopback)
		require.NoError(t, err)
		defer conn.Close()
		go func() {
			// A refusal is not the end: the server turns writable again for each try of the seal.
			for n := 0; ; {
				_, err := conn.Transact(t.Context(), ovn.NB.Name(), ovsdb.Insert("Logical_Switch", "s", ovsdb.Columns{}))
				if _, refused := errors.AsType[ovsdb.ServerError](err); err != nil && !refused {
					acknowledged <- n
					return
				} else if err == nil {
					if n++; n == 1 {
						started <- struct{}{}
					}
				}
			}
		}()
	}
	for range clients {
		<-started
	}

	seal, err := master.Seal(t.Context(), guard.Stamp{Term: 1, Seq: 1})

	require.NoError(t, err)
	assert.True(t, master.Observe(t.Context())[ovn.NB].Listens, "for the followers")
	require.NoError(t, master.Stop(t.Context()))
	lines := strings.Split(strings.TrimSpace(testenv.ReadFile(t, master.Path(ovn.NB))), "\n")
	assert.Contains(t, lines[len(lines)-1], stampComment(seal))
	total := 1
	for range clients {
		total += <-acknowledged
	}
	assert.GreaterOrEqual(t, surveyOf(t, master).Counts.Switches, total)
}

func TestSurveyThatPassesOverOldResyncsAgreesWithAWholeOne(t *testing.T) {
	network := newNetwork(t)
	master, follower := newNode(t, network, installed(), 20), newNode(t, network, installed(), 10)
	serve(t, master)
	requireReplicates(t, master, follower)
	require.NoError(t, master.Stamp(t.Context(), guard.Stamp{Term: 1, Seq: 2}))
	require.Eventually(t, func() bool { return surveyOf(t, follower).Stamp.Seq == 2 }, time.Minute, 10*time.Millisecond)
	require.NoError(t, follower.Stop(t.Context()))
	quick := surveyOf(t, follower)
	follower.ForgetSurvey()
	assert.Equal(t, surveyOf(t, follower), quick)

	t.Log("a snapshot still sees damage in the part that was passed over")
	testenv.WriteFile(t, follower.Path(ovn.NB), strings.Replace(testenv.ReadFile(t, follower.Path(ovn.NB)), `"p7"`, `"q7"`, 1))
	assert.Empty(t, surveyOf(t, follower).Damage)
	pair, whole, err := follower.OpenSurveyed(t.Context())
	require.NoError(t, err)
	pair.Close()
	assert.Contains(t, whole.Copy.Damage, "checksum")
}

func TestSBStaysAsItIsUntilItIsToldToFollow(t *testing.T) {
	network := newNetwork(t)
	master, follower := newNode(t, network, installed(), 3), newNode(t, network, installed(), 1)
	serve(t, master)
	prepareToFollow(t, follower)
	before, want := surveyOf(t, follower), surveyOf(t, master)

	require.NoError(t, follower.Follow(t.Context(), loopback, ovn.Pair[bool]{ovn.NB: true}))

	require.Eventually(t, func() bool { return surveyOf(t, follower).Digest == want.Digest }, time.Minute, 10*time.Millisecond)
	assert.Equal(t, before.Counts.Datapaths, surveyOf(t, follower).Counts.Datapaths)
	assert.False(t, follower.Observe(t.Context())[ovn.SB].Follows)
	link := follower.OwnLinks()[ovn.NB].Local
	require.True(t, link.IsValid())

	require.NoError(t, follower.Follow(t.Context(), loopback, ovn.Pair[bool]{true, true}))

	require.Eventually(t, func() bool { return surveyOf(t, follower).Counts == want.Counts }, time.Minute, 10*time.Millisecond)
	assert.Equal(t, link, follower.OwnLinks()[ovn.NB].Local, "NB does not resync again")
}
