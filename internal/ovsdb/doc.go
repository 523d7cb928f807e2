// Package ovsdb reads and writes OVSDB files and talks to ovsdb-server.
//
// The file reader exists because the stock tools open a damaged file without a
// word and serve whatever precedes the damage, which for a compacted file is
// nothing. The package knows neither OVN's tables nor Pacemaker.
package ovsdb
