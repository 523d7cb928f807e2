package brake

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal/journaltest"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/loss"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// follower shows a detector what a server writes, under "brake on".
type follower struct {
	*Detector
	walker history.Walker
	file   *dbfile.Live
}

// detectorOf has read what a server has so far, and knows of no bound port.
func detectorOf(t *testing.T, s *journaltest.Server) *follower {
	f := &follower{Detector: &Detector{running: Brake{}.newRunning(s.Journal), finder: new(loss.Finder)}}
	f.walker = history.Walker{Keep: ovsdb.KeepAll, Track: true, Visit: func(nb *ovsdb.Database, entry history.Entry) {
		f.See(entry, f.finder.Visit(nb, entry), time.Now())
	}}
	f.state.Store(&State{Setting: Setting{On: true, Ports: DefaultPorts}})
	f.bindings.update(nil, true)
	var err error
	f.file, err = dbfile.OpenLive(s.Journal.Path())
	require.NoError(t, err)
	t.Cleanup(f.file.Close)
	require.NoError(t, f.walker.Read(t.Context(), history.Log{ReaderAt: f.file, Size: f.file.Size()}))
	return f
}

func (f *follower) read() error { return f.walker.Advance(f.file.Size()) }

func addPort(s *journaltest.Server, port ovsdb.Columns) {
	s.Transact(ovsdb.Insert("Logical_Switch_Port", "p", port), ovsdb.AddRef("Logical_Switch", ovsdb.Where{}, "ports", ovsdb.Named("p")))
}

func bindingOf(port string) map[string]ovsdb.RowUpdate {
	return map[string]ovsdb.RowUpdate{port: {New: map[string]ovsdb.Datum{"logical_port": ovsdb.Datum(port + "\n"), "chassis": "compute\n"}}}
}

// TestWhatTripsTheBrake replays what ovn-nbctl does to a cloud of 30 bound ports: three switches of ten behind a
// router, all in a group with two ACLs. The router's gateway is on a fourth switch, with ten more.
func TestWhatTripsTheBrake(t *testing.T) {
	each := func(format string, from, to int) (lines []string) {
		for i := from; i < to; i++ {
			lines = append(lines, fmt.Sprintf(format, i))
		}
		return lines
	}
	setUp := []string{"lr-add r", "pg-add g", "acl-add g to-lport 1 ip4 drop", "acl-add g to-lport 2 ip6 drop"}
	for s := range 4 {
		setUp = append(setUp,
			fmt.Sprintf("ls-add s%[1]d -- lrp-add r rp%[1]d 02:00:00:00:00:0%[1]d 10.0.%[1]d.1/24", s),
			fmt.Sprintf("lsp-add s%[1]d sr%[1]d -- lsp-set-options sr%[1]d router-port=rp%[1]d", s))
		setUp = append(setUp, each(fmt.Sprintf("lsp-add s%d p%%d", s), 10*s, 10*s+10)...)
	}
	setUp = append(setUp, "lrp-set-gateway-chassis rp3 compute")
	for name, c := range map[string]struct {
		lines     []string
		unplugged int
		trips     bool
	}{
		"a switch":                          {lines: []string{"ls-del s0"}, trips: true},
		"a switch, with one port unplugged": {lines: []string{"ls-del s0"}, unplugged: 1},
		"every switch, all unplugged":       {lines: each("ls-del s%d", 0, 4), unplugged: 40},
		"a group":                           {lines: []string{"pg-del g"}, trips: true},
		"a group's ACLs at once":            {lines: []string{"acl-del g"}, trips: true},
		"a group's ACLs, one at a time":     {lines: []string{"acl-del g to-lport 1 ip4", "acl-del g to-lport 2 ip6"}},
		"a router":                          {lines: []string{"lr-del r"}, trips: true},
		"a router's ports, and then itself": {lines: append(each("lrp-del rp%d", 0, 3), "lr-del r")},
		"a gateway's last chassis":          {lines: []string{"lrp-del-gateway-chassis rp3 compute"}, trips: true},
		"a gateway that moves":              {lines: []string{"lrp-del-gateway-chassis rp3 compute -- lrp-set-gateway-chassis rp3 other"}},
		"a gateway that Neutron has no chassis for": {lines: []string{
			"lrp-del-gateway-chassis rp3 compute -- lrp-set-gateway-chassis rp3 neutron-ovn-invalid-chassis",
			"lrp-del-gateway-chassis rp3 neutron-ovn-invalid-chassis",
		}},
		"a gateway that moves into a group": {lines: []string{
			"--id=@g create HA_Chassis_Group name=r -- set Logical_Router_Port rp3 ha_chassis_group=@g gateway_chassis=[]",
		}},
		"ten ports at once":                  {lines: []string{strings.Join(each("lsp-del p%d", 5, 15), " -- ")}, trips: true},
		"half of the ports, one at a time":   {lines: each("lsp-del p%d", 0, 20)},
		"most of the ports, one at a time":   {lines: each("lsp-del p%d", 0, 21), trips: true},
		"most ports, each unplugged earlier": {lines: each("lsp-del p%d", 0, 35), unplugged: 35},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := journaltest.Start(t, false)
			nbctl := func(line string) {
				testenv.Run(t, "ovn-nbctl", append([]string{"--db=unix:" + s.Socket}, strings.Fields(line)...)...)
			}
			nbctl(strings.Join(setUp, " -- "))
			nbctl("pg-set-ports g " + strings.Join(each("p%d", 0, 30), " "))
			d := detectorOf(t, s)
			for _, port := range each("p%d", c.unplugged, 40) {
				d.bindings.update(bindingOf(port), false)
			}

			for _, line := range c.lines {
				nbctl(line)
				require.NoError(t, d.read())
			}

			assert.Equal(t, c.trips, d.trip != nil)
		})
	}
}

func TestCloudThatReplacesItsInstancesOneByOneTripsNoHold(t *testing.T) {
	const instances = 20
	s := journaltest.Start(t, false)
	s.Transact(ovsdb.Insert("Logical_Switch", "s", ovsdb.Columns{}))
	d := detectorOf(t, s)

	for i := range 4 * instances {
		addPort(s, ovsdb.Columns{"name": fmt.Sprint("p", i)})
		if d.bindings.update(bindingOf(fmt.Sprint("p", i)), false); i >= instances {
			oldest := fmt.Sprint("p", i-instances)
			testenv.Run(t, "ovn-nbctl", "--db=unix:"+s.Socket, "lsp-del", oldest)
			d.bindings.update(map[string]ovsdb.RowUpdate{oldest: {}}, false)
		}
		require.NoError(t, d.read())
	}

	require.Nil(t, d.trip)

	for i := 3 * instances; i < 4*instances; i++ {
		testenv.Run(t, "ovn-nbctl", "--db=unix:"+s.Socket, "lsp-del", fmt.Sprint("p", i))
	}
	require.NoError(t, d.read())
	assert.NotNil(t, d.trip, "once none takes their place")
}

func TestKeysThatAClientHasSpoiledCountAsAbsent(t *testing.T) {
	state := StateIn(`"` + settingKey + "\"\t\"yes\"\n\"" + HoldKey + "\"\t\"{}\"\n")

	assert.Equal(t, Setting{On: true, Default: true, Ports: DefaultPorts}, state.Setting)
	assert.Nil(t, state.Hold)
}

func TestByDefaultOnlyWhatNeutronsAPICannotDoToItsPortsTrips(t *testing.T) {
	for name, c := range map[string]struct {
		key                    string
		isOff, oneByOne, trips bool
	}{
		"a switch":                     {key: "neutron:port_name", trips: true},
		"a switch, with the brake off": {key: "neutron:port_name", isOff: true},
		"a switch of another client":   {key: "other"},
		"every port, one at a time":    {key: "neutron:port_name", oneByOne: true},
	} {
		s := journaltest.Start(t, false)
		s.Transact(ovsdb.Insert("Logical_Switch", "s", ovsdb.Columns{}))
		d := detectorOf(t, s)
		state := StateIn("")
		state.On = !c.isOff
		d.state.Store(&state)
		for i := range 20 {
			port := ovsdb.Columns{"name": fmt.Sprint("p", i), "external_ids": ovsdb.Map(c.key, "")}
			addPort(s, port)
			d.bindings.update(bindingOf(fmt.Sprint("p", i)), false)
		}

		for i := 0; c.oneByOne && i < 20; i++ {
			testenv.Run(t, "ovn-nbctl", "--db=unix:"+s.Socket, "lsp-del", fmt.Sprint("p", i))
		}
		s.Transact(ovsdb.Delete("Logical_Switch", ovsdb.Where{}))
		require.NoError(t, d.read())

		assert.Equal(t, c.trips, d.trip != nil, name)
	}
}

func TestWipeRightAfterASmallLossThatWasMeantTrips(t *testing.T) {
	s := journaltest.Start(t, false)
	d := detectorOf(t, s)
	for name, ports := range map[string]int{"small": 3, "large": 20} {
		s.Transact(ovsdb.Insert("Logical_Switch", "s", ovsdb.Columns{"name": name}))
		for i := range ports {
			testenv.Run(t, "ovn-nbctl", "--db=unix:"+s.Socket, "lsp-add", name, fmt.Sprint(name, i))
			d.bindings.update(bindingOf(fmt.Sprint(name, i)), false)
		}
	}
	s.Transact(ovsdb.Delete("Logical_Switch", ovsdb.Where{{"name", "==", "small"}}))
	require.NoError(t, d.read())
	require.NoError(t, loss.End(t.Context(), s.Conn(), ovn.NB, d.finder.Losses[0].Recorded, history.WasMeant))

	s.Transact(ovsdb.Delete("Logical_Switch", ovsdb.Where{}))
	require.NoError(t, d.read())

	require.NotNil(t, d.trip)
	assert.Equal(t, 20, d.trip.Ports)
}

// A follower's SB takes up to 30 s to resync. A failover takes 25 s more.
func TestFollowerIsReadyToHoldUntilItsSBHasCaughtUp(t *testing.T) {
	s := journaltest.Start(t, false)
	s.Transact(ovsdb.Insert("Logical_Switch", "s", ovsdb.Columns{}))
	d := detectorOf(t, s)
	d.Socket = func() string { return s.Socket + ".absent" }
	sb := journaltest.Start(t, false)
	d.marks.note(sb.Journal.Path())
	for i := range 20 {
		addPort(s, ovsdb.Columns{"name": fmt.Sprint("p", i)})
		d.bindings.update(bindingOf(fmt.Sprint("p", i)), false)
	}
	s.Transact(ovsdb.Delete("Logical_Switch", ovsdb.Where{}))
	require.NoError(t, d.read())
	isReadyAfter := func(age time.Duration) bool {
		d.marks.note(sb.Journal.Path())
		d.beyond.last = time.Now().Add(-age)
		return d.Act(t.Context(), s.Dump()) > 0
	}

	assert.True(t, isReadyAfter(0))
	assert.True(t, isReadyAfter(time.Hour), "SB has not been written since the loss")
	sb.Transact(ovsdb.Insert("Logical_Switch", "s", ovsdb.Columns{}))
	assert.True(t, isReadyAfter(90*time.Second))
	assert.False(t, isReadyAfter(harmMemory))
}
