package check

import (
	"context"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/status"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/pattern"
)

// probes counts the clients that a server has dropped for their silence, and advises where a short probe keeps doing that.
type probes struct{}

const (
	dropWindow = time.Hour
	// A host that has died is dropped once, with all of its connections. A busy one comes back, and is dropped again.
	repeatedDrops, sameOccasion = 3, 10 * time.Second
	// A server redials a Raft peer that it has lost. What it drops of that host within so long is no busy client.
	nearRedial = 30 * time.Second
	// logTail is how much of a log is read.
	logTail = 2 << 20
)

var (
	probeDrops    = metric("probe_drops", "The clients that a server's inactivity probe has dropped in the last hour.", "db")
	probeTooShort = metric("probe_too_short", "Whether a short inactivity probe keeps dropping a client.")

	sessionLine = pattern.Lazy(`^([^|]+)\|\d+\|reconnect\|\w+\|(?:tcp|ssl):(.+):\d+: ` +
		`(?:connecting\.\.\.|no response to inactivity probe after ([\d.]+) s)`)
)

func (probes) Describe() Description {
	return Description{"probe", []string{"OVNDBProbeDrops"}, []status.Metric{probeDrops, probeTooShort}}
}

type drop struct {
	time  time.Time
	host  string
	after time.Duration
}

func (c probes) Run(ctx context.Context, n *Node, r *Report) {
	for _, server := range n.Servers {
		drops, hasLog := dropsIn(server.LogFile, n.Now.Add(-dropWindow))
		if !hasLog {
			continue
		}
		r.Sample(probeDrops, int64(len(drops)), server.DB.Short())
		host := repeatedlyDropped(drops)
		if host == "" {
			continue
		}
		if target, arguments := c.shortListener(ctx, server); target != "" {
			r.Problem(status.Warning, n.ctl(server.DB, arguments),
				"%v on %s has dropped %d clients in an hour, %s again and again, and each then reads the database anew; "+
					"give the listener %s an inactivity probe of 60 s", server.DB, n.Node, len(drops), host, target)
		}
	}
	r.Flag(probeTooShort, r.HasProblem())
}

func dropsIn(log string, since time.Time) (drops []drop, hasLog bool) {
	file, info, err := ovsdb.Open(log)
	if err != nil {
		return nil, false
	}
	defer file.Close()
	text, err := io.ReadAll(io.NewSectionReader(file, max(info.Size()-logTail, 0), logTail))
	return clientsDropped(string(text), since), err == nil
}

func clientsDropped(log string, since time.Time) (drops []drop) {
	redials := map[string][]time.Time{}
	for line := range strings.Lines(log) {
		if !strings.Contains(line, "|reconnect|") {
			continue
		}
		match := sessionLine().FindStringSubmatch(line)
		if match == nil {
			continue
		}
		at, _ := time.Parse(time.RFC3339, match[1]) // a line that is cut short counts as old
		host := match[2]
		after, err := time.ParseDuration(match[3] + "s")
		if err != nil {
			redials[host] = append(redials[host], at)
		} else if at.After(since) {
			drops = append(drops, drop{at, host, after})
		}
	}
	return slices.DeleteFunc(drops, func(d drop) bool {
		return slices.ContainsFunc(redials[d.host], func(at time.Time) bool { return at.Sub(d.time).Abs() < nearRedial })
	})
}

// repeatedlyDropped returns a host that a short probe keeps dropping, or "".
func repeatedlyDropped(drops []drop) string {
	occasions := map[string][]time.Time{}
	for _, d := range drops {
		earlier := occasions[d.host]
		isNew := len(earlier) == 0 || d.time.Sub(earlier[len(earlier)-1]) >= sameOccasion
		if isNew && d.after < daemon.PatientProbe*time.Millisecond {
			occasions[d.host] = append(earlier, d.time)
		}
		if len(occasions[d.host]) == repeatedDrops {
			return d.host
		}
	}
	return ""
}

// shortListener returns one that has a short probe now, and the arguments of ovn-nbctl that lengthen it.
func (probes) shortListener(ctx context.Context, s Server) (target, arguments string) {
	patient := "inactivity_probe=" + strconv.Itoa(daemon.PatientProbe)
	if s.DB == ovn.SB && s.IsGuarded {
		patient += " " + status.Word("external_ids:"+strconv.Quote(daemon.PatientKey)+"=true")
	}
	rows, hasAnswered := s.rows(ctx, "Connection", "_uuid", "target", "inactivity_probe", "external_ids")
	if !hasAnswered {
		return "", ""
	}
	portOf := func(target string) string { return strings.Split(target+"::", ":")[1] }
	var ports []string
	for _, row := range rows {
		target, probe := row["target"].Text(), row["inactivity_probe"]
		isShort := probe == "" || probe.Int() > 0 && probe.Int() < daemon.PatientProbe
		if isShort && isOnNetwork(target) && !daemon.IsShortened(row["external_ids"]) {
			return target, "set Connection " + row["_uuid"].Text() + " " + patient
		}
		ports = append(ports, portOf(target))
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	remotes, _ := s.Listeners(ctx) // the next look asks again
	for _, target := range remotes {
		// A row with the same target lends its probe to a plain remote.
		if isOnNetwork(target) && !slices.Contains(ports, portOf(target)) {
			row := status.Word("target="+strconv.Quote(rowTarget(s, target))) + " " + patient
			return target, "--id=@c create Connection " + row + " -- add " + s.DB.Global() + " . connections @c"
		}
	}
	return "", ""
}

// rowTarget widens a member's own listener to every address, since any row ends that of each other member too.
func rowTarget(s Server, listener string) string {
	if listener != s.PlainRemote {
		return listener
	}
	parts := strings.SplitN(listener, ":", 3)
	if strings.HasPrefix(parts[2], "[") {
		return parts[0] + ":" + parts[1] + ":[::]"
	}
	return parts[0] + ":" + parts[1]
}

func isOnNetwork(target string) bool {
	return strings.HasPrefix(target, "ptcp:") || strings.HasPrefix(target, "pssl:")
}
