//go:build remote

package main

import "github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place/anyplace"

func init() { isRemote, openRemote = true, anyplace.Open }
