package daemon

import (
	"cmp"
	"context"
	"net/netip"
	"strconv"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// The inactivity probes, in milliseconds, of a listener that this program creates, and of one that OVS is told nothing about.
const (
	PatientProbe = 60000
	DefaultProbe = 5000
)

// PatientKey is in the external_ids of an operator's Connection row that DropStalledNorthd may treat as its own.
const PatientKey = "ovndb-ocf:patient"

// shortenedKey, in a Connection row's external_ids, has the probe that it is to go back to.
const shortenedKey = "ovndb-ocf:shortened"

// IsShortened reports, by a row's external_ids, whether DropStalledNorthd has shortened its probe for a moment.
func IsShortened(externalIDs ovsdb.Datum) bool { return externalIDs.Get(shortenedKey) != "" }

// patientRow is a Connection row whose probe may be shortened.
type patientRow struct {
	listener netip.AddrPort
	// probe is the one that it has unless it is shortened.
	probe               int
	isShortened, isLent bool
}

func patientRowOf(columns map[string]ovsdb.Datum) (row patientRow, isPatient bool) {
	ids := columns["external_ids"]
	row = patientRow{addressOf(columns["target"].Text()), columns["inactivity_probe"].Int(), IsShortened(ids), IsLent(ids)}
	if row.isShortened {
		probe, _ := strconv.Atoi(ids.Get(shortenedKey)) // other text stands for the usual probe
		row.probe = cmp.Or(probe, PatientProbe)
		return row, true
	}
	isOurs := row.isLent || ids.Get(listenerKey) == forClients || ids.Get(PatientKey) != ""
	return row, isOurs && row.probe > DefaultProbe
}

// toggle shortens the row's probe, or restores it. It leaves one that a client has set meanwhile.
func (r patientRow) toggle(id string) func(context.Context, *ovsdb.Conn) error {
	from, to, mark := r.probe, DefaultProbe, ovsdb.SetKey("Connection", ovsdb.Is(id), "external_ids", shortenedKey, strconv.Itoa(r.probe))
	if r.isShortened {
		from, to, mark = to, from, ovsdb.DropKey("Connection", ovsdb.Is(id), "external_ids", shortenedKey)
	}
	isUnchanged := append(ovsdb.Is(id), [3]any{"inactivity_probe", "==", from})
	update := ovsdb.Update("Connection", isUnchanged, ovsdb.Columns{"inactivity_probe": to})
	return func(ctx context.Context, sb *ovsdb.Conn) error {
		// Each server has locks of its own.
		hasLock, err := TakesNorthdsWrites(sb, ctx)
		if err != nil || !hasLock {
			return err
		}
		_, err = sb.Transact(ctx, ovn.SB.Name(), mark, update, ovsdb.Comment("ovndb-ocf: probe the holder of SB's lock"))
		return err
	}
}

// addressOf returns where a target listens. One that names no host does so on every IPv4 address.
func addressOf(target string) netip.AddrPort {
	_, rest, _ := strings.Cut(target, ":")
	portText, host, _ := strings.Cut(rest, ":")
	port, _ := strconv.ParseUint(portText, 10, 16) // nothing listens on port 0
	address, err := netip.ParseAddr(strings.Trim(host, "[]"))
	if err != nil {
		address = netip.IPv4Unspecified()
	}
	return netip.AddrPortFrom(address, uint16(port))
}
