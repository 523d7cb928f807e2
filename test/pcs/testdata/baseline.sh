#!/bin/sh
# An agent that does nothing, for the baseline of an outage. Each node's own NB takes writes all the time.
state=/run/baseline
case $1 in
meta-data) exec /usr/local/bin/ovndb-ocf meta-data ;;
start)
    /usr/share/ovn/scripts/ovn-ctl --no-monitor --db-nb-create-insecure-remote=yes start_nb_ovsdb >/dev/null 2>&1
    crm_attribute --promotion --update 10 && echo 0 >$state
    ;;
promote) echo 8 >$state ;;
demote) echo 0 >$state ;;
stop) rm -f $state ;;
monitor)
    read -r code <$state || exit 7
    exit "$code"
    ;;
esac
