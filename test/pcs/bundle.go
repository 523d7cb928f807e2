package pcs

const bundleName = "ovn-dbs-bundle"

// Bundle describes the containers.
type Bundle struct{}

func (l *Lab) bundleDefinition() []string { return nil }
