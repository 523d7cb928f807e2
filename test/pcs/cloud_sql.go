//go:build campaign

package pcs

import (
	"context"
	"fmt"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// SQLPassword is that of the account with which the nodes read Neutron's database.
const SQLPassword = "only-for-SELECT-7f3a"

// SQL runs statements in Neutron's database.
func (c *Cloud) SQL(statements string) string {
	c.lab.t.Helper()
	out, err := c.machine.run(strings.NewReader(statements), "mariadb", "--skip-column-names", "neutron")
	c.lab.must(err)
	return out
}

// Connect has every node read Neutron's database, with an account that can only SELECT. The flags are those of "neutron connect".
func (c *Cloud) Connect(remote Agent, flags ...string) {
	c.lab.t.Helper()
	c.SQL(fmt.Sprintf("CREATE USER IF NOT EXISTS ovndb IDENTIFIED BY '%s'; GRANT SELECT ON neutron.* TO ovndb", SQLPassword))
	config := fmt.Appendf(nil, "[database]\nconnection = mysql+pymysql://ovndb:%s@%v/neutron\n", SQLPassword, ipv4(cloudHost))
	for _, node := range c.lab.Nodes {
		node.WriteFile("/etc/neutron/neutron.conf", config, 0o600)
		node.Run("ln", "-sf", string(remote), "/usr/local/bin/")
		node.Run(append([]string{"ovndb-ocf", "neutron", "connect", "--yes"}, flags...)...)
	}
}

// BackUpSQL dumps Neutron's database, and returns what restores it.
func (c *Cloud) BackUpSQL() (restore func()) {
	c.lab.t.Helper()
	dump := c.run("mariadb-dump", "--single-transaction", "neutron")
	return func() { c.SQL(dump) }
}

// AsAdmin runs a line in a shell whose openstack client reaches Neutron, and whose ovn-nbctl reaches NB.
func (c *Cloud) AsAdmin(line string) string {
	c.lab.t.Helper()
	const nb = `export OVN_NB_DB=$(sed -n 's/^ovn_nb_connection = //p' /etc/neutron/cloud.conf); `
	return c.run("env", "OS_AUTH_TYPE=none", "OS_ENDPOINT=http://127.0.0.1:9696", "sh", "-c", nb+line)
}

// StopNeutron ends neutron-server and its workers.
func (c *Cloud) StopNeutron() {
	c.lab.t.Helper()
	c.run("sh", "-c", `kill -KILL -"$(cat /run/neutron-server.pid)"`)
}

// ClonePort makes copies of an instance's port in SQL and in NB, which would take Neutron's API hours.
// The copies are numbered from first on. The port's subnet must be a /16, and its own address near the end of that.
func (c *Cloud) ClonePort(port Fields, first, count int) {
	c.lab.t.Helper()
	id := fmt.Sprint(port["id"])
	ip := strings.TrimSpace(c.SQL(fmt.Sprintf("SELECT ip_address FROM ipallocations WHERE port_id = '%s'", id)))
	prefix := strings.Join(strings.Split(ip, ".")[:2], ".")
	c.cloneInSQL(id, prefix, first, count)

	ctx, cancel := context.WithTimeout(c.lab.ctx, patience)
	defer cancel()
	conn, err := c.lab.Dial(ctx, NBPort)
	c.lab.must(err)
	defer conn.Close()
	ofPort := ovsdb.Select("Logical_Switch_Port", "_uuid")
	ofPort["where"] = ovsdb.Where{{"name", "==", id}}
	uuid, _ := ovsdb.ParseUUID(c.lab.Transact(NB, ofPort)[0].Rows[0]["_uuid"].Text())
	nb, err := conn.DumpRows(ctx, NB, []ovsdb.Difference{{Table: "Logical_Switch_Port", ID: uuid}})
	c.lab.must(err)
	original, _ := nb.Row("Logical_Switch_Port", uuid)
	var operations []ovsdb.Operation
	var refs [][2]string
	for n := first; n < first+count; n++ {
		own := strings.NewReplacer(
			id, fmt.Sprintf("%08x%s", n, id[8:]), ip, fmt.Sprintf("%s.%d.%d", prefix, 1+n/256, n%256),
			fmt.Sprint(port["mac_address"]), fmt.Sprintf("02:00:00:00:%02x:%02x", n/256, n%256))
		clone := ovsdb.RandomUUID()
		operations = append(operations, ovsdb.InsertAs("Logical_Switch_Port", clone, []byte(own.Replace(string(original.JSON())))))
		refs = append(refs, ovsdb.Ref(clone.String()))
	}
	for _, table := range []string{"Logical_Switch", "Port_Group"} {
		operations = append(operations, ovsdb.Operation{
			"op": "mutate", "table": table, "where": ovsdb.Where{{"ports", "includes", ovsdb.Ref(uuid.String())}},
			"mutations": []any{[]any{"ports", "insert", []any{"set", refs}}},
		})
	}
	c.lab.Transact(NB, operations...)
}

func (c *Cloud) cloneInSQL(id, prefix string, first, count int) {
	// The copies' standard attributes are far above those that Neutron has made.
	const attributes = "1000000 + seq"
	newID := fmt.Sprintf("CONCAT(LOWER(LPAD(HEX(seq), 8, '0')), '%s')", id[8:])
	clone := func(table, where, changes string) string {
		return fmt.Sprintf(`CREATE OR REPLACE TEMPORARY TABLE c AS SELECT t.*, seq FROM %[1]s t JOIN seq_%[4]d_to_%[5]d WHERE %[2]s;
			UPDATE c SET %[3]s; ALTER TABLE c DROP seq; INSERT INTO %[1]s SELECT * FROM c;`, table, where, changes, first, first+count-1)
	}
	isPort, ownPort, ownAttributes := fmt.Sprintf("port_id = '%s'", id), "port_id = "+newID, ", standard_attr_id = "+attributes
	c.SQL(clone("standardattributes", fmt.Sprintf("id = (SELECT standard_attr_id FROM ports WHERE id = '%s')", id), "id = "+attributes) +
		clone("ports", fmt.Sprintf("id = '%s'", id), "id = "+newID+ownAttributes+
			", mac_address = LOWER(CONCAT('02:00:00:00:', LPAD(HEX(seq DIV 256), 2, '0'), ':', LPAD(HEX(seq % 256), 2, '0')))") +
		clone("ovn_revision_numbers", fmt.Sprintf("resource_uuid = '%s'", id), "resource_uuid = "+newID+ownAttributes) +
		clone("ipallocations", isPort, ownPort+", ip_address = CONCAT_WS('.', '"+prefix+"', 1 + seq DIV 256, seq % 256)") +
		clone("ml2_port_bindings", isPort, ownPort) +
		clone("portsecuritybindings", isPort, ownPort) +
		clone("securitygroupportbindings", isPort, ownPort))
}
