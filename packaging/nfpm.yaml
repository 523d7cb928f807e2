# The packages own nothing under /usr/lib/ocf, which is ovn-central's. "ovndb-ocf install" switches the agent.
name: ovndb-ocf
arch: ${ARCH}
version: ${VERSION}
version_schema: none
release: 1
section: admin
maintainer: The ovndb-ocf project
license: Apache-2.0
description: |-
  Guarded Pacemaker agent and Raft runner for OVN's databases
  It refuses to promote a copy of the Northbound or Southbound database that is
  empty, foreign, stale or damaged, and keeps a replaced controller from
  creating a second Raft cluster.
contents:
  - {src: "${STAGE}/bin/ovndb-ocf", dst: /usr/bin/ovndb-ocf, expand: true}
  - {src: "${STAGE}/bin/ovndb-ocf-remote", dst: /usr/bin/ovndb-ocf-remote, expand: true}
  - {src: "${STAGE}/lib/systemd/system/*", dst: /usr/lib/systemd/system/, expand: true}
  - {src: "${STAGE}/lib/systemd/system-generators/*", dst: /usr/lib/systemd/system-generators/, expand: true}
  - {src: "${STAGE}/lib/ovndb-ocf/*", dst: /usr/lib/ovndb-ocf/, expand: true}
  - {src: "${STAGE}/share/man/man8/*", dst: /usr/share/man/man8/, expand: true}
  - {src: "${STAGE}/share/man/man7/*", dst: /usr/share/man/man7/, expand: true}
  - {src: "${STAGE}/share/bash-completion/completions/*", dst: /usr/share/bash-completion/completions/, expand: true}
  - {src: "${STAGE}/share/fish/vendor_completions.d/*", dst: /usr/share/fish/vendor_completions.d/, expand: true}
  - {src: "${STAGE}/share/ovndb-ocf/*", dst: /usr/share/ovndb-ocf/, expand: true}
  - {src: "${STAGE}/share/doc/ovndb-ocf", dst: /usr/share/doc/ovndb-ocf, expand: true}
scripts:
  postinstall: packaging/postinstall
  preremove: packaging/preremove
  postremove: packaging/postremove
deb:
  triggers:
    interest_noawait: [/usr/lib/ocf/resource.d/ovn]
# RHEL 7, which OSP13 runs, reads no newer compression.
rpm:
  compression: gzip
