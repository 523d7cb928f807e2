package main

import (
	"context"
	"encoding/xml"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// loner is one node with real servers on loopback, whose actions a test calls
// one by one. Pacemaker's part is in test/pcs; here its tools only store values.
type loner struct {
	// operations is the CIB's record of what Pacemaker has run.
	operations string
	t          *testing.T
	dir        string
	env        map[string]string

	mutex      sync.Mutex
	properties map[string]string
	attributes map[string]string
}

func newLoner(t *testing.T, parameters ...string) *loner {
	testenv.NeedOVN(t)
	dir := testenv.Dir(t)
	l := &loner{t: t, dir: dir, properties: map[string]string{}, attributes: map[string]string{}, env: map[string]string{
		"OCF_ROOT": "/usr/lib/ocf", "OCF_RESOURCE_INSTANCE": "db", "HA_LOGFILE": filepath.Join(dir, "agent.log"),
		// As in TripleO, databases, sockets and pid files share one directory.
		"OVN_DBDIR": dir, "OVN_RUNDIR": dir, "OVN_LOGDIR": dir, "OVN_SYSCONFDIR": dir,
		"OCF_RESKEY_CRM_meta_timeout": "60000",
	}}
	l.set("master_ip=127.0.0.1", "replication_address=master_ip",
		fmt.Sprint("nb_master_port=", testenv.FreePort(t)), fmt.Sprint("sb_master_port=", testenv.FreePort(t)))
	l.set(parameters...)
	t.Cleanup(func() {
		l.call("stop")
		if t.Failed() {
			t.Log(l.log())
		}
	})
	return l
}

func (l *loner) set(parameters ...string) {
	for _, parameter := range parameters {
		name, value, _ := strings.Cut(parameter, "=")
		l.env["OCF_RESKEY_"+name] = value
	}
}

func (l *loner) path(name string) string { return filepath.Join(l.dir, name) }

func (l *loner) log() string {
	text, _ := os.ReadFile(l.path("agent.log"))
	return string(text)
}

func (l *loner) call(args ...string) result { return callWith(l.env, l.tools, args...) }

// must runs actions that have to succeed.
func (l *loner) must(actions ...string) {
	l.t.Helper()
	for _, action := range actions {
		got := l.call(action)
		require.Equal(l.t, 0, got.code, "%s: %s", action, got.stderr)
	}
}

func (l *loner) monitor(role string) result {
	env := maps.Clone(l.env)
	env["OCF_RESKEY_CRM_meta_interval"], env["OCF_RESKEY_CRM_meta_role"] = "10000", role
	return callWith(env, l.tools, "monitor")
}

// server finds the process of "nb" or "sb".
func (l *loner) server(db string) process.ID { return process.Listener(l.path("ovn" + db + "_db.ctl")) }

func (l *loner) control(db, command string) string {
	l.t.Helper()
	return testenv.Run(l.t, "ovs-appctl", "-t", l.path("ovn"+db+"_db.ctl"), command)
}

// transact is a client of "nb" or "sb", at master_ip.
func (l *loner) transact(db string, operations ...ovsdb.Operation) ([]ovsdb.Result, error) {
	host := strings.Trim(l.env["OCF_RESKEY_master_ip"], "[]")
	conn, err := ovsdb.Dial(l.t.Context(), "tcp", "["+host+"]:"+l.env["OCF_RESKEY_"+db+"_master_port"], nil)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.Transact(l.t.Context(), map[string]string{"nb": "OVN_Northbound", "sb": "OVN_Southbound"}[db], operations...)
}

// rows reads columns of a table as a client, one line a row.
func (l *loner) rows(db, table string, columns ...string) (lines []string) {
	l.t.Helper()
	results, err := l.transact(db, ovsdb.Select(table, columns...))
	require.NoError(l.t, err)
	for _, row := range results[0].Rows {
		var values []string
		for _, column := range columns {
			values = append(values, row[column].Text())
		}
		lines = append(lines, strings.TrimSpace(strings.Join(values, " ")))
	}
	slices.Sort(lines)
	return lines
}

func (l *loner) tools(ctx context.Context, program string, args ...string) ([]byte, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	values := map[string]map[string]string{"crm_attribute": l.properties, "attrd_updater": l.attributes}[program]
	if program == "cibadmin" {
		return l.cib(), nil
	} else if values == nil {
		return process.Run(ctx, program, args...)
	}
	name := args[slices.Index(args, "-n")+1]
	switch last := args[len(args)-1]; last {
	case "-Q":
		return fmt.Appendf(nil, "value=%q\n", values[name]), nil
	case "-D":
		delete(values, name)
	default:
		values[name] = last
	}
	return nil, nil
}

// showAsPromoted puts a promotion into the CIB.
func (l *loner) showAsPromoted() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.operations = `<lrm><lrm_resources><lrm_resource id="db">` +
		`<lrm_rsc_op operation="promote" call-id="2" rc-code="0" op-status="0" interval="0"/>` +
		`</lrm_resource></lrm_resources></lrm>`
}

func (l *loner) cib() []byte {
	pairs := func(values map[string]string) string {
		var text strings.Builder
		for name, value := range values {
			text.WriteString(`<nvpair name="` + name + `" value="`)
			_ = xml.EscapeText(&text, []byte(value))
			text.WriteString(`"/>`)
		}
		return text.String()
	}
	parameters := map[string]string{}
	for name, value := range l.env {
		if name, ok := strings.CutPrefix(name, "OCF_RESKEY_"); ok {
			parameters[name] = value
		}
	}
	host, _ := os.Hostname()
	return fmt.Appendf(nil, `<cib have-quorum="1"><configuration><crm_config><cluster_property_set>%s</cluster_property_set></crm_config>
		<nodes><node uname=%[2]q/></nodes>
		<resources><clone id="c"><primitive id="db" type="ovndb-servers">`+
		`<instance_attributes>%[4]s</instance_attributes></primitive></clone></resources>
		</configuration><status><node_state uname=%[2]q in_ccm="true" crmd="online">
		<transient_attributes><instance_attributes>%[3]s</instance_attributes></transient_attributes>%[5]s</node_state></status></cib>`,
		pairs(l.properties), host, pairs(l.attributes), pairs(parameters), l.operations)
}
