package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron/cure"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
)

// nbReadTime bounds one reading of the live NB.
const nbReadTime = 2 * time.Minute

func neutronCheckCommand(w world) *cli.Command {
	return &cli.Command{
		Name: "check", ArgsUsage: "[FILE]",
		Usage: "list how NB differs from Neutron, with the cure for each difference",
		Description: "It checks the live NB. With a FILE, --from or --at it checks that state instead, and gives no cures.\n" +
			"Exits 0 if they agree, 1 if not, and 2 if one cannot be read.\n\n" + timeForms + fileForms +
			"Example: ovndb-ocf neutron check",
		Flags: slices.Concat([]cli.Flag{
			neutronConfigFlag("what connect was given"),
			&cli.StringFlag{Name: "at", Usage: "check the state at `TIME`, of the journal, the FILE or the backup"},
			&cli.BoolFlag{Name: "all", Usage: fmt.Sprintf("list every difference, not %d for each cure", shownRows)}, jsonFlag(),
		}, pastFlags()),
		Before: takesUpTo(1, "one FILE"), Action: w.do(checkNeutron),
	}
}

func checkNeutron(c *cli.Context, w world) error {
	comparison, cures, err := compareWithNeutron(c, w)
	if err != nil {
		return usageError("%v", err)
	}
	result := neutronResultOf(comparison, cures)
	return w.finish(c, result, result.OK, func() { printComparison(w, comparison, cures, c.Bool("all")) })
}

func compareWithNeutron(c *cli.Context, w world) (comparison neutron.Comparison, cures []cure.Cure, err error) {
	var setting neutron.Setting
	setting.ConfigFiles, err = namedConfigs(c)
	if err == nil && len(setting.ConfigFiles) == 0 {
		setting, err = neutron.LoadSetting(neutron.SettingPath(w.env))
	}
	if err != nil {
		return comparison, nil, err
	}
	database, err := reachNeutron(setting)
	if err != nil {
		return comparison, nil, err
	}
	if c.NArg() == 0 && !c.IsSet("at") && w.backup == nil {
		return compareLive(c, w, database)
	}
	nb, err := stateToCheck(c, w)
	if err != nil {
		return comparison, nil, err
	}
	inventory, err := database.Read(c.Context)
	if err != nil {
		return comparison, nil, err
	}
	comparison = neutron.Compare(inventory, nb)
	// A state of another time casts no doubt on Neutron, and the cures would change the live NB.
	comparison.Suspicion = ""
	return comparison, []cure.Cure{{Differences: comparison.Differences}}, nil
}

func compareLive(c *cli.Context, w world, database neutron.Reader) (comparison neutron.Comparison, cures []cure.Cure, err error) {
	h, err := w.findHost(c, node.FindOrAssume)
	if err != nil {
		return comparison, nil, err
	}
	journal, closeJournal, err := w.pastLog(c, ovn.NB)
	if err != nil {
		return comparison, nil, err
	}
	defer closeJournal()
	done := w.progress("comparing")
	defer done()
	comparison, err = neutron.Check(c.Context, database, liveNB(h))
	if err != nil {
		return comparison, nil, err
	}
	cures, err = cure.Find(c.Context, comparison, journal)
	if err != nil {
		w.warnf("the cures do without the journal: %v", err)
	}
	return comparison, cures, c.Err()
}

// liveNB reads what neutron.Check needs.
func liveNB(h node.Host) func(context.Context) (*ovsdb.Database, error) {
	return func(ctx context.Context) (*ovsdb.Database, error) {
		ctx, cancel := context.WithTimeout(ctx, nbReadTime)
		defer cancel()
		return h.Databases().DumpOf(ctx, ovn.NB, neutron.Keep)
	}
}

func stateToCheck(c *cli.Context, w world) (*ovsdb.Database, error) {
	at, err := w.timeFlag(c, "at")
	if err != nil {
		return nil, err
	}
	at.isNow = at.isNow || !c.IsSet("at")
	log, closeLog, err := logToCheck(c, w)
	if err != nil {
		return nil, err
	}
	defer closeLog()
	state, choice, err := history.StateAt(c.Context, log, at.instant(), neutron.Keep)
	if err != nil {
		return nil, err
	}
	if choice.Gap != nil {
		w.warnf("that time lies in a gap; the state is that at %s", choice.Gap.From.Local().Format(exactTime))
	} else if choice.IsSalvage {
		w.warnf("the file is damaged; the state is that at %s", choice.Time.Local().Format(exactTime))
	}
	return state.Database, nil
}

func logToCheck(c *cli.Context, w world) (log history.Opener, closeLog func(), err error) {
	if c.NArg() == 0 || w.backup != nil {
		return w.sourceLog(c)
	}
	o := newOperands(c, w)
	o.wanted = []ovn.DB{ovn.NB}
	file, err := o.one("0", c.Args().First())
	if err == nil && file.Schema != ovn.NB.Name() {
		err = fmt.Errorf("%s does not hold NB", file.Name)
	}
	if err != nil {
		o.close()
		return nil, nil, err
	}
	return history.FileOpener(file.Path), o.close, nil
}

type neutronResult struct {
	OK          bool                `json:"ok"`
	Rows        int                 `json:"rows"`
	Unfinished  int                 `json:"unfinished"`
	Suspicion   string              `json:"suspicion,omitzero"`
	Differences []neutronDifference `json:"differences"`
	Cures       []neutronCure       `json:"cures"`
}

type neutronDifference struct {
	State     neutron.State `json:"state"`
	Kind      neutron.Kind  `json:"kind"`
	ID        neutron.ID    `json:"id"`
	Table     string        `json:"table"`
	UUID      string        `json:"uuid,omitzero"`
	InNB      *int          `json:"nb_revision,omitzero"`
	InNeutron *int          `json:"neutron_revision,omitzero"`
	Project   string        `json:"project"`
	Instances []string      `json:"instances"`
	Cure      int           `json:"cure,omitzero"`
}

type neutronCure struct {
	Number   int      `json:"number"`
	Advice   string   `json:"advice"`
	Where    string   `json:"where,omitzero"`
	Commands []string `json:"commands"`
}

func neutronResultOf(c neutron.Comparison, cures []cure.Cure) neutronResult {
	result := neutronResult{OK: len(c.Differences) == 0, Rows: c.Rows, Unfinished: c.Unfinished, Suspicion: c.Suspicion}
	for _, one := range cures {
		if one.Advice != "" {
			result.Cures = append(result.Cures, neutronCure{len(result.Cures) + 1, one.Advice, one.Where, one.Commands})
		}
		for _, d := range one.Differences {
			result.Differences = append(result.Differences, neutronDifferenceOf(d, len(result.Cures)))
		}
	}
	return result
}

func neutronDifferenceOf(d neutron.Difference, cureNumber int) neutronDifference {
	s := d.Subject
	listed := neutronDifference{
		State: d.State, Kind: s.Kind, ID: s.ID, Table: s.Kind.Table(), Project: d.Project, Instances: d.Instances, Cure: cureNumber,
	}
	if d.State != neutron.Missing {
		listed.UUID = d.Row.String()
	}
	if d.State == neutron.Behind || d.State == neutron.Ahead {
		listed.InNB, listed.InNeutron = &d.InNB, &d.InNeutron
	}
	return listed
}

func printComparison(w world, c neutron.Comparison, cures []cure.Cure, all bool) {
	if len(c.Differences) == 0 {
		w.printLabelled(green, "ok", "NB agrees with Neutron in all its %d rows from there.", c.Rows)
	} else {
		w.printf("NB differs from Neutron: %d missing, %d surplus, %d behind, %d ahead.\n",
			c.Count(neutron.Missing), c.Count(neutron.Surplus), c.Count(neutron.Behind), c.Count(neutron.Ahead))
	}
	if c.Unfinished > 0 {
		w.printf("Neutron is still at work on %d rows.\n", c.Unfinished)
	}
	if c.Suspicion != "" {
		w.printLabelled(yellow, "warning", "%s.", c.Suspicion)
	}
	for _, one := range cures {
		if len(one.Differences) > 0 {
			printCure(w, one, all)
		}
	}
}

func printCure(w world, one cure.Cure, all bool) {
	w.printf("\n")
	for i, d := range one.Differences {
		if i == shownRows && !all {
			w.printf("  and %d more; --all lists them\n", len(one.Differences)-i)
			break
		}
		w.printLabelled(red, string(d.State), "%s", describeDifference(d))
	}
	if one.Advice != "" {
		w.printf("%s\n", one.Advice)
	}
	if one.Where != "" {
		w.printf("On %s:\n", one.Where)
	}
	for _, command := range one.Commands {
		w.printf("    %s\n", command)
	}
}

func describeDifference(d neutron.Difference) string {
	const shown = 3
	text := fmt.Sprint(d.Subject.Kind, " ", d.Subject.ID)
	if d.State == neutron.Behind || d.State == neutron.Ahead {
		text += fmt.Sprintf(", revision %d in NB and %d in Neutron", d.InNB, d.InNeutron)
	}
	if d.Project != "" {
		text += "; project " + d.Project
	}
	if len(d.Instances) > 0 {
		text += "; instances " + strings.Join(d.Instances[:min(len(d.Instances), shown)], ", ")
	}
	if len(d.Instances) > shown {
		text += fmt.Sprintf(" and %d more", len(d.Instances)-shown)
	}
	return text
}
