package main

import (
	"errors"
	"io/fs"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

func checkCommand(w world) *cli.Command {
	return &cli.Command{
		Name:  "check",
		Usage: "run the guard on a pair of database files, with no cluster",
		Description: "Exits 0 if the pair could be promoted, 1 if it is refused, and 2 for a wrong call.\n\n" + fileForms +
			"Example: ovndb-ocf check --nb /var/lib/ovn/ovnnb_db.db --sb /var/lib/ovn/ovnsb_db.db",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "nb", Usage: "the Northbound database `FILE`"},
			&cli.StringFlag{Name: "sb", Usage: "the Southbound database `FILE`"},
			&cli.StringFlag{Name: "nb-schema", Usage: "also check NB against the schema in `FILE`"},
			&cli.StringFlag{Name: "sb-schema", Usage: "also check SB against the schema in `FILE`"},
			jsonFlag(), resourceFlag(),
		},
		Before: takes(0, "its files from --nb and --sb"), Action: w.do(check),
	}
}

type checkResult struct {
	Verdict  guard.Outcome  `json:"verdict"`
	Reasons  []guard.Reason `json:"reasons"`
	Warnings []string       `json:"warnings,omitempty"`
}

func check(c *cli.Context, w world) error {
	var paths ovn.Pair[string]
	var schemas ovn.Pair[*ovsdb.Schema]
	for _, db := range ovn.Both {
		flag := db.Short()
		paths[db] = c.String(flag)
		if paths[db] == "" {
			return usageError("--%s FILE is missing; see: ovndb-ocf check --help", flag)
		}
		if !c.IsSet(flag + "-schema") {
			continue
		}
		schema, err := ovsdb.ReadSchema(c.String(flag + "-schema"))
		if err != nil {
			return usageError("--%s-schema: %v", flag, err)
		}
		schemas[db] = schema
		if schema.Name != db.Name() {
			return usageError("--%s-schema is the schema of %q, not of %s", flag, schema.Name, db.Name())
		}
	}
	o := newOperands(c, w)
	defer o.close()
	faults := map[string]error{}
	for _, db := range ovn.Both {
		paths[db], faults[db.Short()] = o.pathToCheck(paths[db], db)
	}
	if err := o.refuse(faults); err != nil {
		return err
	}
	done := w.progress("reading")
	survey, err := dbfile.SurveyFiles(c.Context, paths, schemas)
	done()
	if err != nil {
		return err
	}
	verdict := guard.Check(survey.Copy)
	result := checkResult{Verdict: verdict.Outcome, Reasons: verdict.Reasons}
	if survey.Copy.SchemaNewer != "" && !verdict.Has(guard.Schema) {
		result.Warnings = append(result.Warnings, survey.Copy.SchemaNewer+"; it would be served as it is")
	}
	return w.finish(c, result, verdict.Outcome == guard.Promote, func() {
		w.printf("%s: %v\n", result.Verdict, survey.Copy.Counts)
		for _, reason := range result.Reasons {
			w.printf("  %s: %s\n", reason.Code, reason.Message)
		}
		for _, warning := range result.Warnings {
			w.printf("  warning: %s\n", warning)
		}
	})
}

// pathToCheck leaves to the guard what it would meet on a node: a file that is
// missing, unreadable, or another database's.
func (o *operands) pathToCheck(name string, db ovn.DB) (string, error) {
	found, err := o.open(name)
	var fault *fs.PathError
	switch {
	case errors.As(err, &fault) && fault.Path == name:
		return name, nil
	case err != nil:
		return "", err
	case !found.Searched:
		return found.Databases[0].Path, nil
	}
	file, err := found.One(db)
	return file.Path, err
}
