package main

import (
	"fmt"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

func portsByNode(s *story, lab *pcs.Lab) string {
	var counts []string
	for _, node := range lab.Nodes {
		held, err := node.Ports()
		if err != nil {
			s.Fatalf("%v", err)
		}
		counts = append(counts, fmt.Sprint(len(held)))
	}
	return strings.Join(counts, " / ")
}

func underPacemaker(fault func(*story, *pcs.Lab, *pcs.Node)) func(*story, *pcs.Lab) []string {
	return func(s *story, lab *pcs.Lab) []string {
		master := lab.Populate(ports)
		s.Logf("three nodes have %d ports each, and %s is the master", ports, master)
		fault(s, lab, master)
		lab.AwaitMaster()
		lab.AwaitEqualCopies()
		return []string{portsByNode(s, lab), fmt.Sprint(len(lab.Status().Failures))}
	}
}

func wipeTheMaster(s *story, lab *pcs.Lab, master *pcs.Node) {
	s.Logf("restarting with the files of %s gone", master)
	lab.Disable()
	master.Wipe()
	lab.Enable()
}

func retagTo(image pcs.Image) func(*story, *pcs.Lab, *pcs.Node) {
	return func(s *story, lab *pcs.Lab, _ *pcs.Node) {
		s.Logf("pcs resource bundle update ovn-dbs-bundle container image=%s", image)
		lab.Retag(image)
	}
}

func runOurMembers(node, first *pcs.Node) {
	node.RunMembers(fmt.Sprint("--bootstrap=", node == first))
}

func replaceBootstrapNode(run func(node, first *pcs.Node)) func(*story, *pcs.Lab) []string {
	return func(s *story, lab *pcs.Lab) []string {
		first := lab.Nodes[0]
		for _, node := range lab.Nodes {
			run(node, first)
		}
		lab.AwaitCluster(lab.Nodes...)
		first.RunNorthd()
		lab.AddPorts(ports)
		lab.AwaitPorts(ports)
		s.Logf("three members have %d ports each; replacing %s, with its command line unchanged", ports, first)
		first.Replace()
		run(first, first)
		clusters := map[string]bool{}
		for _, node := range lab.Nodes {
			lab.Await(node.Name+" to serve", func() error {
				status, err := node.ClusterStatus(pcs.NB)
				if err != nil || !status.Connected {
					return fmt.Errorf("its status is %+v", status)
				}
				clusters[status.Cluster] = true
				_, err = node.Read(pcs.NB, "Logical_Switch")
				return err
			})
		}
		return []string{portsByNode(s, lab), fmt.Sprint(len(clusters))}
	}
}
