-- The columns of Neutron's tables that are read, with the keys that bear on a deletion.
CREATE TABLE standardattributes (
  id BIGINT AUTO_INCREMENT PRIMARY KEY, revision_number BIGINT NOT NULL, created_at DATETIME, updated_at DATETIME);
CREATE TABLE ovn_revision_numbers (
  resource_uuid VARCHAR(36), resource_type VARCHAR(36), standard_attr_id BIGINT, revision_number BIGINT NOT NULL,
  PRIMARY KEY (resource_uuid, resource_type),
  FOREIGN KEY (standard_attr_id) REFERENCES standardattributes (id) ON DELETE SET NULL);
CREATE TABLE networks (id VARCHAR(36) PRIMARY KEY, project_id VARCHAR(255), standard_attr_id BIGINT);
CREATE TABLE networksegments (
  id VARCHAR(36) PRIMARY KEY, network_id VARCHAR(36), physical_network VARCHAR(64), is_dynamic BOOL DEFAULT FALSE,
  FOREIGN KEY (network_id) REFERENCES networks (id) ON DELETE CASCADE);
CREATE TABLE subnets (
  id VARCHAR(36) PRIMARY KEY, project_id VARCHAR(255), standard_attr_id BIGINT, network_id VARCHAR(36),
  enable_dhcp BOOL DEFAULT TRUE, ip_version INT DEFAULT 4, ipv6_address_mode VARCHAR(16), cidr VARCHAR(64), gateway_ip VARCHAR(64));
CREATE TABLE ports (
  id VARCHAR(36) PRIMARY KEY, project_id VARCHAR(255), standard_attr_id BIGINT, network_id VARCHAR(36),
  device_owner VARCHAR(255) NOT NULL DEFAULT '', device_id VARCHAR(255) NOT NULL DEFAULT '');
CREATE TABLE ipallocations (
  port_id VARCHAR(36), subnet_id VARCHAR(36), FOREIGN KEY (port_id) REFERENCES ports (id) ON DELETE CASCADE);
CREATE TABLE extradhcpopts (
  port_id VARCHAR(36), opt_name VARCHAR(64), opt_value VARCHAR(255), ip_version INT DEFAULT 4,
  FOREIGN KEY (port_id) REFERENCES ports (id) ON DELETE CASCADE);
CREATE TABLE securitygroups (id VARCHAR(36) PRIMARY KEY, project_id VARCHAR(255), standard_attr_id BIGINT);
CREATE TABLE securitygroupportbindings (
  port_id VARCHAR(36), security_group_id VARCHAR(36), PRIMARY KEY (port_id, security_group_id),
  FOREIGN KEY (port_id) REFERENCES ports (id) ON DELETE CASCADE);
CREATE TABLE securitygrouprules (
  id VARCHAR(36) PRIMARY KEY, project_id VARCHAR(255), standard_attr_id BIGINT, security_group_id VARCHAR(36),
  direction VARCHAR(8) DEFAULT 'ingress', protocol VARCHAR(40), port_range_min INT, port_range_max INT, remote_ip_prefix VARCHAR(255),
  FOREIGN KEY (security_group_id) REFERENCES securitygroups (id) ON DELETE CASCADE);
CREATE TABLE routers (
  id VARCHAR(36) PRIMARY KEY, project_id VARCHAR(255), standard_attr_id BIGINT,
  flavor_id VARCHAR(36), gw_port_id VARCHAR(36), enable_snat BOOL DEFAULT TRUE);
CREATE TABLE routerports (
  router_id VARCHAR(36), port_id VARCHAR(36), port_type VARCHAR(255), PRIMARY KEY (router_id, port_id),
  FOREIGN KEY (router_id) REFERENCES routers (id) ON DELETE CASCADE, FOREIGN KEY (port_id) REFERENCES ports (id) ON DELETE CASCADE);
CREATE TABLE routerroutes (
  router_id VARCHAR(36), destination VARCHAR(64), nexthop VARCHAR(64), FOREIGN KEY (router_id) REFERENCES routers (id) ON DELETE CASCADE);
CREATE TABLE floatingips (
  id VARCHAR(36) PRIMARY KEY, project_id VARCHAR(255), standard_attr_id BIGINT, fixed_port_id VARCHAR(36), router_id VARCHAR(36));
CREATE TABLE portforwardings (
  floatingip_id VARCHAR(36), protocol VARCHAR(40), internal_neutron_port_id VARCHAR(36), external_port_start INT, external_port_end INT,
  FOREIGN KEY (floatingip_id) REFERENCES floatingips (id) ON DELETE CASCADE);
CREATE TABLE address_groups (id VARCHAR(36) PRIMARY KEY, project_id VARCHAR(255));
CREATE TABLE qos_bandwidth_limit_rules (qos_policy_id VARCHAR(36), direction ENUM('egress', 'ingress') DEFAULT 'egress');
CREATE TABLE qos_dscp_marking_rules (qos_policy_id VARCHAR(36));
CREATE TABLE qos_network_policy_bindings (policy_id VARCHAR(36), network_id VARCHAR(36) PRIMARY KEY);
CREATE TABLE qos_port_policy_bindings (policy_id VARCHAR(36), port_id VARCHAR(36) PRIMARY KEY);
CREATE TABLE qos_fip_policy_bindings (policy_id VARCHAR(36), fip_id VARCHAR(36) PRIMARY KEY);
CREATE TABLE qos_router_gw_policy_bindings (policy_id VARCHAR(36), router_id VARCHAR(36) PRIMARY KEY);
